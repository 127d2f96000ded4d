import { WatchResponseCodec } from "../../protocol/generated/etcd_codec.js";
import type { WatchResponse } from "../../protocol/generated/etcd_pb.js";

type Encode = (response: WatchResponse) => Uint8Array;

/**
 * Encodes an event once for all the watches that it wakes. Their responses differ only in the id, and a
 * message's fields may come in any order, so each is the shared bytes with its id behind them.
 */
export function sharingEvents(encode: Encode): Encode {
  let latest: { readonly response: WatchResponse; shared?: Uint8Array } | undefined;
  return (response) => {
    if (response.events.length !== 1) return encode(response);
    if (!latest || !alike(latest.response, response)) {
      latest = { response };
      return encode(response);
    }
    latest.shared ??= encode({ ...response, watchId: 0n });
    return Buffer.concat([latest.shared, WatchResponseCodec.encode({ watchId: response.watchId })]);
  };
}

/** A response with events says nothing else. */
function alike(a: WatchResponse, b: WatchResponse): boolean {
  return (
    a.events[0] === b.events[0] && a.fragment === b.fragment && a.header?.revision === b.header?.revision
  );
}
