// Many unary calls in one message each way. Each goes through the method that would have served it alone, so
// permissions and limits are judged in one place.

import { mark } from "../../base/coverage.js";
import { DEFAULT_SETTINGS } from "../../member/settings.js";
import { GrpcError, Status } from "../../net/grpc.js";
import { BATCH_MAX_BYTES, BATCH_MAX_CALLS, BATCHED_PATHS } from "../../protocol/batch.js";
import { etcdError } from "../../protocol/etcd-errors.js";
import {
  BatchedMethod,
  type BatchedResultInit,
  LibraryMethods,
} from "../../protocol/generated/library_codec.js";
import { type BatchedCall, BatchRequestSchema } from "../../protocol/generated/library_pb.js";
import type { Metadata, Reply, Service } from "../service.js";
import { readCostSoFar } from "../slicer.js";
import { toGrpcError } from "./errors.js";
import { decode, type Route } from "./method.js";

/** On one member. The transport counts a batch as one call, so it cannot bound these. */
export const OPEN_MAX_CALLS = 32_768;
/** Once a response is this long, its remaining answers that may hold values are dropped. */
const BATCH_ANSWERS_MAX_BYTES = 4 * 2 ** 20;
/** So are those of its remaining reads once they have cost a slice, as all are made in one turn of the event loop. */
const BATCH_READ_COST_MAX = DEFAULT_SETTINGS.readSliceCost;
/** Their answers may cost a read. Those share a batch only with what may be repeated. */
const READS: ReadonlySet<BatchedMethod> = new Set([BatchedMethod.RANGE, BatchedMethod.TXN]);
/** Dropping one of their answers would save nothing, and a grant that is asked for again makes a second lease. */
const ALWAYS_SMALL: ReadonlySet<BatchedMethod> = new Set([
  BatchedMethod.LEASE_GRANT,
  BatchedMethod.LEASE_REVOKE,
]);

type Outcome = Reply | GrpcError;

/** Only the batch's reply owns its outcomes, so they go when the transport drops that. */
interface Untaken {
  readonly count: number;
  readonly outcomes: WeakRef<Outcome[]>;
}

export function batchRoute(service: Service, openMaxCalls = OPEN_MAX_CALLS): Route {
  const batches = new Batches(service, openMaxCalls);
  const call = (request: Uint8Array, metadata: Metadata): Promise<Reply> => batches.call(request, metadata);
  return [LibraryMethods.batch.path, { kind: "unary", call }];
}

class Batches {
  /** Finished, but not yet taken by the transport, which never takes one whose client has left. Oldest first. */
  readonly #untaken = new Set<Untaken>();
  #openCalls = 0;

  constructor(
    private readonly service: Service,
    private readonly openMaxCalls: number,
  ) {}

  async call(request: Uint8Array, metadata: Metadata): Promise<Reply> {
    const calls = callsIn(request);
    const count = calls.length;
    this.#admit(count);
    const outcomes = await Promise.all(calls.map((call) => this.#make(call, metadata)));
    const untaken = { count, outcomes: new WeakRef(outcomes) };
    const methods = calls.map(({ method }) => method);
    if (count > 0) this.#untaken.add(untaken);
    return () => {
      const results = resultsOf(outcomes, methods);
      this.#forget(untaken);
      return LibraryMethods.batch.output.encode({ results });
    };
  }

  #admit(count: number): void {
    for (const untaken of this.#untaken) {
      if (this.#openCalls + count <= this.openMaxCalls) break;
      this.#forget(untaken);
    }
    if (this.#openCalls + count > this.openMaxCalls) throw etcdError("tooManyRequests");
    this.#openCalls += count;
  }

  #forget(untaken: Untaken): void {
    if (this.#untaken.delete(untaken)) this.#openCalls -= untaken.count;
    untaken.outcomes.deref()?.splice(0);
  }

  #make({ method: number, request }: BatchedCall, metadata: Metadata): Promise<Outcome> | Outcome {
    const method = this.service.get(BATCHED_PATHS.get(number) ?? "");
    if (method?.kind !== "unary")
      return new GrpcError(Status.UNIMPLEMENTED, `tenure: a batch cannot hold method ${number}`);
    return method.call(request, metadata).catch(toGrpcError);
  }
}

function callsIn(request: Uint8Array): BatchedCall[] {
  const calls = request.length <= BATCH_MAX_BYTES ? decode(BatchRequestSchema, request).calls : undefined;
  if (calls && calls.length <= BATCH_MAX_CALLS) return calls;
  throw new GrpcError(
    Status.INVALID_ARGUMENT,
    `tenure: a batch holds at most ${BATCH_MAX_CALLS} calls and ${BATCH_MAX_BYTES} bytes; split it`,
  );
}

function resultsOf(outcomes: readonly Outcome[], methods: readonly BatchedMethod[]): BatchedResultInit[] {
  const costMax = readCostSoFar() + BATCH_READ_COST_MAX;
  let bytes = 0;
  let dropping = false;
  const results = methods.map((method, at) => {
    const outcome = outcomes[at];
    const spent =
      (bytes >= BATCH_ANSWERS_MAX_BYTES && !ALWAYS_SMALL.has(method)) ||
      (READS.has(method) && (dropping || readCostSoFar() >= costMax));
    const result: BatchedResultInit = outcome === undefined || spent ? { dropped: true } : resultOf(outcome);
    bytes += result.response?.length ?? 0;
    // A large read has cost a slice, and shown nothing for it.
    dropping ||= result.dropped === true;
    return result;
  });
  if (dropping) mark("api: dropped answers of a batch");
  return results;
}

function resultOf(outcome: Outcome): BatchedResultInit {
  try {
    if (outcome instanceof GrpcError) throw outcome;
    const response = outcome();
    // The client asks again alone, so that the others do not wait for it.
    return typeof response === "function" ? { dropped: true } : { response };
  } catch (error) {
    const { status, message } = toGrpcError(error);
    return { status, text: message };
  }
}
