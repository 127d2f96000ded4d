// A restored store that has passed the client's revision again looks like the old one, unless its revisions
// jump as Tenure's do. What gives it away is that a change which the client saw is not in its history.
import { crc32 } from "node:zlib";
import { Event_EventType } from "../../../protocol/generated/mvcc_codec.js";
import type { Event } from "../../../protocol/generated/mvcc_pb.js";
import { RequestError } from "../../errors.js";
import type { Signal } from "../../signals.js";
import { RANGE } from "./methods.js";
import type { Requests } from "./requests.js";

/** One change, without its value. */
export interface SeenChange {
  readonly key: Uint8Array;
  readonly revision: bigint;
  /** Of the value, or undefined for a delete. */
  readonly checksum: number | undefined;
}

/** The later of a change already seen and an event. */
export function laterOf(seen: SeenChange | undefined, event: Event | undefined): SeenChange | undefined {
  const kv = event?.kv;
  if (!kv || (seen && seen.revision >= kv.modRevision)) return seen;
  const checksum = event.type === Event_EventType.PUT ? crc32(kv.value) : undefined;
  // A copy, because the key is a view of the whole response.
  return { key: new Uint8Array(kv.key), revision: kv.modRevision, checksum };
}

/** Whether the store's history is known to lack the change. One that is compacted or forbidden says nothing. */
export async function isLost(requests: Requests, seen: SeenChange, signal: Signal): Promise<boolean> {
  const { key, revision, checksum } = seen;
  try {
    const [found] = (await requests.sendUntilAnswered(RANGE, { key, revision }, signal)).kvs;
    return found ? found.modRevision !== revision || crc32(found.value) !== checksum : checksum !== undefined;
  } catch (error) {
    if (error instanceof RequestError) return false;
    throw error;
  }
}
