// Encodes the response to a Range or a read-only Txn in pieces. Protobuf reads the pieces, joined, as one message.
import { assert } from "../../base/assert.js";
import { RangeResponseCodec, TxnResponseCodec } from "../../protocol/generated/etcd_codec.js";
import type {
  RangeRequest,
  RequestOp,
  ResponseHeader,
  TxnRequest,
} from "../../protocol/generated/etcd_pb.js";
import { Writer } from "../../protocol/protobuf/writer.js";
import { holds } from "../../state/compare.js";
import { type Entry, toKeyValue } from "../../state/entry.js";
import { headerAt } from "../../state/header.js";
import type { KeyView } from "../../state/keyspace.js";
import { checkRevision, selectRange } from "../../state/range.js";
import { KEY_OVERHEAD_BYTES, RESPONSE_MAX_BYTES } from "../../state/response-size.js";
import { BYTES_PER_COST, type Steps } from "../../state/steps.js";
import { lengthOf, PIECE_BYTES } from "../pieces.js";
import { AS_JSON, responseFits } from "../response-limit.js";
import type { Metadata } from "../service.js";
import type { EtcdMember } from "./member.js";
import { headerOf } from "./method.js";
import { tooLarge } from "./read-cost.js";

/** More than a range's header, `more` and `count` can take. */
const FRAME_BYTES = 128;
/** What it costs to begin an operation, and to encode a key apart from its bytes. */
const OPERATION_COST = 8;
const KEY_COST = 2;
/** Of `TxnResponse.responses`, `ResponseOp.response_range` and `ResponseOp.response_txn`. */
const TAGS = { responses: 26, range: 10, txn: 34 };

const writer = new Writer();

/** One request's read of the keys. */
export class RangeReader {
  /** What the response shows so far. */
  #shownKeys = 0;
  #shownBytes = 0;

  constructor(
    private readonly member: EtcdMember,
    private readonly keys: KeyView,
    private readonly metadata: Metadata,
  ) {}

  *range(request: RangeRequest, header = this.#header()): Steps<Uint8Array[]> {
    const { keysOnly } = request;
    const { entries, more, count } = yield* selectRange(this.keys, request);
    const { ends, mostBytes } = yield* this.#divide(entries, keysOnly);
    // Taken in one go, as V8 collects its whole heap each time that the memory outside it has grown by 64 MiB.
    const whole = ends.length > 1 ? Buffer.allocUnsafe(mostBytes) : undefined;
    let [start, length] = [0, 0];
    for (const end of ends) {
      const kvs = entries.slice(start, end).map((entry) => toKeyValue(entry, keysOnly));
      const last = end === entries.length;
      const piece = RangeResponseCodec.encode({
        header: start === 0 ? header : undefined,
        kvs,
        more: last && more,
        count: last ? count : 0n,
      });
      yield KEY_COST * kvs.length + piece.length / BYTES_PER_COST;
      if (whole === undefined) return [piece];
      whole.set(piece, length);
      length += piece.length;
      start = end;
    }
    return whole ? [whole.subarray(0, length)] : [];
  }

  *txn(request: TxnRequest, header = this.#header()): Steps<Uint8Array[]> {
    let succeeded = true;
    for (const compare of request.compare) succeeded &&= yield* holds(this.keys, compare);
    const pieces = [TxnResponseCodec.encode({ header, succeeded })];
    for (const operation of succeeded ? request.success : request.failure) {
      for (const piece of field(TAGS.responses, yield* this.#operation(operation))) pieces.push(piece);
      yield OPERATION_COST;
    }
    return pieces;
  }

  *#operation({ request }: RequestOp): Steps<Uint8Array[]> {
    if (request.case === undefined) return [];
    // etcd leaves the header of a nested transaction empty.
    if (request.case === "requestTxn") return field(TAGS.txn, yield* this.txn(request.value, headerAt(0)));
    assert(request.case === "requestRange", "a transaction that writes goes through the log");
    if (request.value.revision !== 0n) checkRevision(this.keys, request.value.revision);
    return field(TAGS.range, yield* this.range(request.value, headerAt(this.keys.revision)));
  }

  /** Where each piece ends. Refuses a response that would be too large, before any of these is encoded. */
  *#divide(entries: readonly Entry[], keysOnly: boolean): Steps<{ ends: number[]; mostBytes: number }> {
    const ends: number[] = [];
    const beforeBytes = this.#shownBytes;
    let [end, pieceBytes] = [0, 0];
    for (const { key, value } of entries) {
      const bytes = key.length + (keysOnly ? 0 : value.length);
      this.#shownBytes += bytes;
      pieceBytes += KEY_OVERHEAD_BYTES + bytes;
      if (++end === entries.length || pieceBytes < PIECE_BYTES) continue;
      yield end - (ends.at(-1) ?? 0);
      ends.push(end);
      pieceBytes = 0;
    }
    this.#shownKeys += entries.length;
    const [keys, bytes] = [this.#shownKeys, this.#shownBytes];
    const fits = responseFits(this.member.settings, keys, bytes, AS_JSON in this.metadata);
    if (!fits || bytes + keys * KEY_OVERHEAD_BYTES > RESPONSE_MAX_BYTES) throw tooLarge();
    ends.push(entries.length);
    return { ends, mostBytes: FRAME_BYTES + bytes - beforeBytes + entries.length * KEY_OVERHEAD_BYTES };
  }

  #header(): ResponseHeader {
    return headerOf(this.member, BigInt(this.keys.revision));
  }
}

/** Makes a message into a field of another. */
function field(tag: number, pieces: readonly Uint8Array[]): Uint8Array[] {
  writer.begin();
  writer.uint32(tag, lengthOf(pieces));
  return [writer.finish(), ...pieces];
}
