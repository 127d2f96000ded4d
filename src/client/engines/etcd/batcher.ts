import type { Clock } from "../../../base/clock.js";
import { mark } from "../../../base/coverage.js";
import { messageOf } from "../../../base/errors.js";
import { GrpcError, Status } from "../../../net/grpc.js";
import { BATCH_MAX_BYTES, BATCH_MAX_CALLS, BATCHED_PATHS } from "../../../protocol/batch.js";
import type { BatchedResult } from "../../../protocol/generated/library_pb.js";
import type { Signal } from "../../signals.js";
import {
  type Call,
  type Connection,
  ConnectionError,
  callOnce,
  type Metadata,
  type UnaryCall,
} from "./connection.js";
import { BATCH, lacksMethod } from "./methods.js";

const NUMBERS = new Map(Array.from(BATCHED_PATHS, ([number, path]) => [path, number]));
/** More than a batch adds to a request. */
const CALL_OVERHEAD_BYTES = 16;

export interface SendOptions {
  /** Whether a second copy does no harm, even if the first arrives after it. */
  readonly repeatable: boolean;
  /** Whether its answer is sure to be short. If neither holds, it is sent alone. */
  readonly shortAnswer?: boolean;
  /** Called in the same step as each send, which it can prevent by throwing. */
  readonly beforeSend?: (() => void) | undefined;
}

interface BatchableCall extends UnaryCall {
  readonly options: SendOptions;
}

/** The request never left, through no fault of the link. */
export class NotSentError extends ConnectionError {
  constructor() {
    super("it was not sent", true);
  }
}

/** Requests that go in one message. */
interface Group {
  readonly requests: Set<BatchableCall>;
  readonly metadata: Metadata | undefined;
  bytes: number;
  call?: Call;
}

/**
 * Sends a request at once if it is the only one on its link. Others go together at the end of the event loop's
 * turn, if the server has the call for that. Each fails or succeeds as it would have alone.
 */
export class Batcher {
  #served: boolean | undefined;
  #gathering = false;
  /** Repeatable requests go apart from the others, whose answers must never be crowded out by long ones. */
  readonly #groups = new Map<boolean, Group>();

  constructor(
    private readonly clock: Clock,
    private readonly connection: Connection,
    private readonly retired: Signal,
  ) {}

  /** Its `beforeSend` must have just been called. Returns what cancels it. */
  send(pending: BatchableCall, lone: boolean): () => void {
    const { path, request, metadata, options } = pending;
    const bytes = request.length + CALL_OVERHEAD_BYTES;
    const fits = bytes <= BATCH_MAX_BYTES && NUMBERS.has(path) && (options.repeatable || options.shortAnswer);
    const open = this.#groups.get(options.repeatable);
    const full = open && (open.requests.size >= BATCH_MAX_CALLS || open.bytes + bytes > BATCH_MAX_BYTES);
    if (open && (full || !fits || open.metadata !== metadata)) {
      // Writes leave in the order in which they were made.
      this.#flush(options.repeatable);
      if (!this.#maySend(pending)) return () => {};
    }
    if (lone || !fits || !(this.#served ?? this.#discover())) {
      const call = callOnce(this.connection, pending);
      return () => call.cancel();
    }
    const group = this.#groups.get(options.repeatable) ?? { requests: new Set(), metadata, bytes: 0 };
    this.#groups.set(options.repeatable, group);
    group.requests.add(pending);
    group.bytes += bytes;
    this.#flushSoon();
    return () => {
      if (group.requests.delete(pending) && group.requests.size === 0) group.call?.cancel();
    };
  }

  #flushSoon(): void {
    if (this.#gathering) return;
    this.#gathering = true;
    this.clock.soon(() => {
      this.#gathering = false;
      this.#flush(false);
      this.#flush(true);
    });
  }

  /** With an empty batch, so that no write depends on what etcd or a proxy makes of an unknown method. */
  #discover(): false {
    this.#served = false;
    const resolve = (): void => {
      this.#served = true;
    };
    callOnce(this.connection, { path: BATCH.path, request: BATCH.encode({}), resolve, reject() {} });
    return false;
  }

  #flush(repeatable: boolean): void {
    const group = this.#groups.get(repeatable);
    if (!group) return;
    this.#groups.delete(repeatable);
    const { requests, metadata } = group;
    // A check that fails runs the user's listeners, which may end a tenure that was checked before.
    for (let size = 0; size !== requests.size; ) {
      size = requests.size;
      for (const pending of requests) if (!this.#maySend(pending)) requests.delete(pending);
    }
    const sent = [...requests];
    if (sent.length <= 1) {
      if (sent[0]) group.call = callOnce(this.connection, sent[0]);
      return;
    }
    mark("client: sent a batch");
    const calls = sent.map(({ path, request }) => ({ method: NUMBERS.get(path) ?? 0, request }));
    group.call = callOnce(this.connection, {
      ...{ path: BATCH.path, request: BATCH.encode({ calls }), metadata },
      resolve: (response) => this.#answered(sent, requests, response),
      reject: (error) => this.#failed(requests, error),
    });
  }

  #maySend(pending: BatchableCall): boolean {
    try {
      pending.options.beforeSend?.();
      this.retired.throwIfAborted();
      return true;
    } catch {
      mark("client: a request was withheld from its batch");
      pending.reject(new NotSentError());
      return false;
    }
  }

  #answered(sent: readonly BatchableCall[], awaited: Set<BatchableCall>, response: Uint8Array): void {
    let results: BatchedResult[];
    try {
      ({ results } = BATCH.decode(response));
    } catch (error) {
      this.#failed(awaited, new ConnectionError(messageOf(error), false));
      return;
    }
    for (const [at, pending] of sent.entries()) {
      if (!awaited.has(pending)) continue;
      const result = results[at];
      if (!result || result.dropped) this.#dropped(pending);
      else if (result.status === Status.OK) pending.resolve(result.response);
      else pending.reject(new GrpcError(result.status, result.text));
    }
  }

  /** The server made the call, and had no room for its answer. */
  #dropped(pending: BatchableCall): void {
    if (!pending.options.repeatable)
      pending.reject(new ConnectionError("the server dropped its answer", false));
    else if (this.#maySend(pending)) callOnce(this.connection, pending);
  }

  #failed(requests: Set<BatchableCall>, error: unknown): void {
    // A balancer has passed it to a server of another kind.
    if (lacksMethod(error)) this.#served = false;
    for (const pending of requests) pending.reject(lacksMethod(error) ? new NotSentError() : error);
  }
}
