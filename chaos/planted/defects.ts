// What --plant takes besides the simulator's bugs: faults for the checks that only a real run has.

import type { Patch } from "../../sim/planted/patch.js";

export const IGNORE_TOKENS = "let the resource ignore tokens";
export const FLIP = "flip a bit on one member";
export const FLIP_UNSCRUBBED = "flip a bit on one member, and never scrub";
export const DOUBLE = "apply every put twice";
export const HALT = "halt one member";
export const LEAK = "leak memory";
export const LEAK_BYTES_PER_SECOND = 256 * 1024;

/** Those with neither flags for the members nor patches are carried out where their names are used. */
export const DEFECTS: Readonly<Record<string, { readonly flags?: string[]; readonly patches?: Patch[] }>> = {
  "hold a lock long past its lease": {
    patches: [{ module: "client/lease.js", find: "(1 - CLOCK_RATE_MARGIN)", put: "100" }],
  },
  [DOUBLE]: {},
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
