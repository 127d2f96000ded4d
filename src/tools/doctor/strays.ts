import type { Stray } from "./facts.js";

/** An endpoint that answers as a member which also runs at another. */
export interface Duplicate extends Stray {
  readonly name: string;
  readonly otherEndpoint: string;
}

export function isDuplicate(stray: Stray): stray is Duplicate {
  return "otherEndpoint" in stray;
}
