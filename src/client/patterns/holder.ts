import type { Holder } from "../api.js";

/** The token alone does not say: a store that was wiped or restored may hand one out again. */
export function isSameTenure(one: Holder | undefined, other: Holder | undefined): boolean {
  return one?.token === other?.token && one?.id === other?.id;
}
