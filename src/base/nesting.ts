/** `JSON.parse` takes any depth, but `JSON.stringify` and other walks of the result would run out of stack. */
export const DEPTH_MAX = 200;

export function nestsTooDeep(value: unknown, levels = DEPTH_MAX): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((each) => nestsTooDeep(each, levels - 1));
}
