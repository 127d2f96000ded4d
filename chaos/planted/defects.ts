// What --plant takes besides the simulator's bugs: faults for the checks that only a real run has.

export const IGNORE_TOKENS = "let the resource ignore tokens";
export const FLIP = "flip a bit on one member";
export const FLIP_UNSCRUBBED = "flip a bit on one member, and never scrub";
export const HALT = "halt one member";
export const LEAK = "leak memory";

/** With further flags for the members. */
export const DEFECTS: Readonly<Record<string, { readonly flags?: readonly string[] }>> = {
  [IGNORE_TOKENS]: {},
  [FLIP]: { flags: ["--scrub-interval", "1s"] },
  [FLIP_UNSCRUBBED]: { flags: ["--scrub-interval", "off"] },
  [HALT]: {},
  [LEAK]: {},
};

/** Has Node plant the bugs in the process of this member or client. */
export function nodeFlagsFor(planted: readonly string[], name: string): string[] {
  if (planted.length === 0) return [];
  const url = new URL("preload.js", import.meta.url);
  url.search = `${new URLSearchParams([["name", name], ...planted.map((bug): [string, string] => ["bug", bug])])}`;
  return ["--import", url.href];
}
