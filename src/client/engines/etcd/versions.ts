// What a server can be trusted with, by its release. Only releases that have both of these fixes keep their
// version from those who have not logged in.
import type { Identity } from "./identity.js";

/** Before 3.4.31 and 3.5.13, etcd's answer to a progress request can overtake events. */
export function ordersProgress(identity: Identity | undefined): boolean {
  return hasFix(identity, { 4: 31, 5: 13 });
}

/** Before 3.5.16, etcd silently omits from a watch a delete at the very revision that it compacted to. */
export function keepsCompactedDelete(identity: Identity | undefined): boolean {
  return hasFix(identity, { 5: 16 });
}

/** `patches` has the first fixed release of each 3.x before 3.6. */
function hasFix(identity: Identity | undefined, patches: Readonly<Record<number, number>>): boolean {
  if (!identity) return false;
  if (identity.run !== undefined || identity.version === undefined) return true;
  const [major = 0, minor = 0, patch = 0] = identity.version
    .split(".")
    .map((part) => Number.parseInt(part, 10));
  if (major !== 3) return major > 3;
  return minor > 5 || patch >= (patches[minor] ?? Infinity);
}
