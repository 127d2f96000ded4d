import type { BadEndpoint } from "./facts.js";

/** An endpoint that answers as a member which also runs at another. */
export interface Duplicate extends BadEndpoint {
  readonly name: string;
  readonly otherEndpoint: string;
}

export function isDuplicate(bad: BadEndpoint): bad is Duplicate {
  return "otherEndpoint" in bad;
}
