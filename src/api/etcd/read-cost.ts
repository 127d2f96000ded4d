// What a request would read, judged before anything is built or proposed. The state cannot refuse it later:
// members differ in memory, and must apply an entry alike.
import { countRefusal } from "../../base/refusals.js";
import { GrpcError, Status } from "../../net/grpc.js";
import {
  RangeRequest_SortOrder as SortOrder,
  RangeRequest_SortTarget as SortTarget,
} from "../../protocol/generated/etcd_codec.js";
import type { DeleteRangeRequest, RangeRequest, TxnRequest } from "../../protocol/generated/etcd_pb.js";
import { rangeOf } from "../../state/key-range.js";
import type { ApiMember } from "../member.js";
import { AS_JSON, responseFits } from "../response-limit.js";
import type { Metadata } from "../service.js";
import { REQUEST_CEILING_BYTES } from "./checks.js";

/** Keys that a Txn's ranges and compares may cover beside its widest. */
export const TXN_SCAN_MAX = 1_000_000;
/** No key counts for less in the size of the store. */
const KEY_MIN_BYTES = 160;
const NO_END = new Uint8Array();

/** A range, a compare, or the keys that a write replaces. */
interface Read {
  readonly key: Uint8Array;
  readonly rangeEnd: Uint8Array;
  /** How many keys it can put in the response. */
  readonly shownMax: number;
  readonly request?: RangeRequest;
}

/** The reads of one request. */
export class ReadCost {
  readonly #reads: Read[] = [];

  constructor(
    private readonly member: ApiMember,
    private readonly metadata: Metadata,
    /** A Txn's ranges also see what it has put. */
    private readonly writtenBytes = 0,
  ) {}

  range(request: RangeRequest): this {
    const { key, rangeEnd, countOnly, limit } = request;
    this.#reads.push({
      key,
      rangeEnd,
      request,
      shownMax: countOnly ? 0 : limit > 0n ? Number(limit) : Infinity,
    });
    return this;
  }

  /** A delete visits each key only once, so all that counts is what it shows. */
  deletion({ key, rangeEnd, prevKv }: DeleteRangeRequest): this {
    if (prevKv) this.#reads.push({ key, rangeEnd, shownMax: Infinity });
    return this;
  }

  /** Counts every branch, as the state may have changed by the time that one is chosen. */
  txn({ compare, success, failure }: TxnRequest): this {
    for (const { key, rangeEnd } of compare)
      if (rangeEnd.length > 0) this.#reads.push({ key, rangeEnd, shownMax: 0 });
    for (const { request: step } of [...success, ...failure]) {
      if (step.case === "requestRange") this.range(step.value);
      else if (step.case === "requestDeleteRange") this.deletion(step.value);
      else if (step.case === "requestTxn") this.txn(step.value);
      else if (step.value?.prevKv) this.#reads.push({ key: step.value.key, rangeEnd: NO_END, shownMax: 1 });
    }
    return this;
  }

  /** Whether it is within the limits whatever its ranges hold. Most requests are, and so cost no walk. */
  get slight(): boolean {
    if (this.#reads.length === 0) return true;
    const { state } = this.member;
    const storedBytes = state.liveBytes + state.historyBytes + this.writtenBytes;
    const storedKeys = storedBytes / KEY_MIN_BYTES;
    let [wide, keys, bytes] = [0, 0, 0];
    for (const { rangeEnd, shownMax } of this.#reads) {
      const shown = Math.min(shownMax, rangeEnd.length > 0 ? storedKeys : 1);
      if (rangeEnd.length > 0) wide++;
      keys += shown;
      bytes += Math.min(storedBytes, shown * REQUEST_CEILING_BYTES);
    }
    return (wide - 1) * storedKeys <= TXN_SCAN_MAX && this.#fits(keys, bytes);
  }

  /** Why it cannot be served, if it cannot. This tells of the keys, so ask only for one who may read them. */
  refusal(advice?: string): GrpcError | undefined {
    if (this.slight) return undefined;
    if (this.#tooWide()) return tooWide();
    let [keys, bytes] = [0, 0];
    for (const read of this.#reads) {
      const shown = this.#shownBy(read);
      keys += shown.keys;
      bytes += shown.bytes + (read.request ? this.writtenBytes : 0);
      if (!this.#fits(keys, bytes)) return tooLarge(advice);
    }
    return undefined;
  }

  /** For a request that only reads. Its response is sized by what it finds, so this visits no key. */
  checkWidth(): void {
    if (this.#reads.length > 1 && this.#tooWide()) throw tooWide();
  }

  check(): void {
    const refusal = this.refusal();
    if (refusal) throw refusal;
  }

  /** At most. Which keys a sort or a filter would pick is not worked out. */
  #shownBy(read: Read): { keys: number; bytes: number } {
    const { shownMax, request } = read;
    const inOrder = request === undefined || takesTheFirst(request);
    let [keys, bytes, largest] = [0, 0, 0];
    if (shownMax === 0) return { keys, bytes };
    for (const { key, value } of this.member.state.scan(rangeOf(read), request?.revision)) {
      const own = key.length + (request?.keysOnly ? 0 : value.length);
      bytes += own;
      largest = Math.max(largest, own);
      if (++keys >= shownMax && inOrder) break;
    }
    return keys > shownMax ? { keys: shownMax, bytes: Math.min(bytes, shownMax * largest) } : { keys, bytes };
  }

  #tooWide(): boolean {
    let [covered, widest] = [0, 0];
    for (const read of this.#reads) {
      const count = read.rangeEnd.length > 0 ? this.#coveredBy(read) : 0;
      covered += count;
      widest = Math.max(widest, count);
    }
    return covered - widest > TXN_SCAN_MAX;
  }

  /** A read of the past also goes through what has changed since. */
  #coveredBy(read: Read): number {
    const { state } = this.member;
    const revision = Number(read.request?.revision ?? 0n);
    const { log, compactRevision } = state.history;
    const past = revision > 0 && revision >= compactRevision && revision < state.history.revision;
    return state.count(rangeOf(read)) + (past ? log.end - log.positionOf(revision + 1) : 0);
  }

  #fits(keys: number, bytes: number): boolean {
    return responseFits(this.member.settings, keys, bytes, AS_JSON in this.metadata);
  }
}

export function tooLarge(advice = "read in pages, with a limit"): GrpcError {
  countRefusal("response_size");
  return new GrpcError(
    Status.RESOURCE_EXHAUSTED,
    `grpc: trying to send message larger than max that this member's memory allows; ${advice}`,
  );
}

function takesTheFirst(request: RangeRequest): boolean {
  const { sortOrder, sortTarget, minModRevision, maxModRevision, minCreateRevision, maxCreateRevision } =
    request;
  const filtered = minModRevision || maxModRevision || minCreateRevision || maxCreateRevision;
  return !filtered && sortTarget === SortTarget.KEY && sortOrder !== SortOrder.DESCEND;
}

function tooWide(): GrpcError {
  countRefusal("txn_size");
  return new GrpcError(
    Status.RESOURCE_EXHAUSTED,
    `tenure: the ranges and compares of this txn cover over ${TXN_SCAN_MAX} keys beside the widest; split it`,
  );
}
