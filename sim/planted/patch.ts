/** An edit to one compiled module of the product. */
export interface Patch {
  /** Below src/, such as "raft/leader.js". */
  readonly module: string;
  readonly find: string;
  readonly put: string;
}

/** Throws unless the text occurs exactly once, so that a bug cannot quietly cease to be planted. */
export function applyPatch(source: string, { module, find, put }: Patch): string {
  const parts = source.split(find);
  if (parts.length === 2) return parts.join(put);
  throw new Error(
    `${module} has \`${find}\` ${parts.length - 1} times, not once; update sim/planted/bugs.ts`,
  );
}
