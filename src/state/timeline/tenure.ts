import { Ending, Layout } from "../../protocol/generated/timeline_pb.js";
import { queuePrefix } from "../../protocol/lock-keys.js";
import type { Span } from "../auth/ranges.js";
import { spanOfKey, spanOfPrefix } from "../consul/tree.js";
import type { Digest } from "../digest.js";
import { type Text, toBytes, toText } from "../text.js";

// These decide what an entry does, so they must never change.
/** A longer name is left out, as a part of it could not say who may read it. */
export const NAME_MAX_BYTES = 1024;
export const VALUE_MAX_BYTES = 256;

export const LOCK_KEY_SUFFIX = "/.lock";

/** The object, the headers of its strings and its places in the indexes, on 64-bit V8. */
const TENURE_OVERHEAD_BYTES = 256;

/** What one holder at a time can hold. */
export interface LockName {
  readonly name: Text;
  readonly layout: Layout;
}

export interface Claim {
  /** A lease's id in hex, or a session's id. */
  readonly owner: string;
  readonly value: Text;
  readonly token: number;
}

/** Never changed: its end makes a new one. See timeline.proto. */
export interface Tenure extends LockName, Claim {
  /** Orders the timeline. It is given when the tenure begins, and anew when it ends. */
  readonly sequence: number;
  readonly beganMs: number;
  readonly endedMs: number;
  readonly ending: Ending;
}

export function isHeld(tenure: Tenure): boolean {
  return tenure.ending === Ending.NOT_YET;
}

export function keyOf({ name, layout, owner }: Tenure): Text {
  if (layout === Layout.QUEUE) return queuePrefix(name) + owner;
  return layout === Layout.LOCK_KEY ? name + LOCK_KEY_SUFFIX : name;
}

/** The keys that a user must be able to read to learn who holds it. */
export function spanOf({ name, layout }: LockName): Span {
  if (layout === Layout.QUEUE) return spanOfPrefix(queuePrefix(name));
  return spanOfKey(layout === Layout.LOCK_KEY ? name + LOCK_KEY_SUFFIX : name);
}

/** A copy, because a slice would keep the whole value alive. */
export function clipped(value: Text): Text {
  return value.length <= VALUE_MAX_BYTES ? value : toText(toBytes(value.slice(0, VALUE_MAX_BYTES)));
}

export function tenureBytes({ name, value }: Tenure): number {
  return TENURE_OVERHEAD_BYTES + name.length + value.length;
}

export function feedTenure(digest: Digest, tenure: Tenure): void {
  digest.number(tenure.sequence).number(tenure.layout).text(tenure.name).text(tenure.owner);
  digest.text(tenure.value).number(tenure.token);
  digest.number(tenure.beganMs).number(tenure.endedMs).number(tenure.ending);
}
