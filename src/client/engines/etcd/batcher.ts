import type { Clock } from "../../../base/clock.js";
import { mark } from "../../../base/coverage.js";
import { messageOf } from "../../../base/errors.js";
import { BATCH_MAX_BYTES, BATCH_MAX_CALLS, BATCHED_PATHS } from "../../../protocol/batch.js";
import type { BatchedResult } from "../../../protocol/generated/library_pb.js";
import { GrpcError, Status } from "../../../protocol/grpc.js";
import type { Signal } from "../../signals.js";
import {
  type Call,
  type Connection,
  ConnectionError,
  callOnce,
  type Metadata,
  type Question,
} from "./connection.js";
import { BATCH, lacksMethod } from "./methods.js";

const NUMBERS = new Map(Array.from(BATCHED_PATHS, ([number, path]) => [path, number]));
/** More than a batch adds to a request. */
const CALL_OVERHEAD_BYTES = 16;

export interface Terms {
  /** Whether a second copy does no harm, even if the first arrives after it. */
  readonly repeatable: boolean;
  /** Whether its answer is sure to be short. If neither holds, it is sent alone. */
  readonly terse?: boolean;
  /** Called in the same step as each send, which it can prevent by throwing. */
  readonly beforeSend?: (() => void) | undefined;
}

interface Parcel extends Question {
  readonly terms: Terms;
}

/** The request never left, through no fault of the link. */
export class Withheld extends ConnectionError {
  constructor() {
    super("it was not sent", true);
  }
}

/** Requests that go in one message. */
interface Group {
  readonly parcels: Set<Parcel>;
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
  send(parcel: Parcel, lone: boolean): () => void {
    const { path, request, metadata, terms } = parcel;
    const bytes = request.length + CALL_OVERHEAD_BYTES;
    const fits = bytes <= BATCH_MAX_BYTES && NUMBERS.has(path) && (terms.repeatable || terms.terse);
    const open = this.#groups.get(terms.repeatable);
    const full = open && (open.parcels.size >= BATCH_MAX_CALLS || open.bytes + bytes > BATCH_MAX_BYTES);
    if (open && (full || !fits || open.metadata !== metadata)) {
      // Writes leave in the order in which they were made.
      this.#flush(terms.repeatable);
      if (!this.#maySend(parcel)) return () => {};
    }
    if (lone || !fits || !(this.#served ?? this.#discover())) {
      const call = callOnce(this.connection, parcel);
      return () => call.cancel();
    }
    const group = this.#groups.get(terms.repeatable) ?? { parcels: new Set(), metadata, bytes: 0 };
    this.#groups.set(terms.repeatable, group);
    group.parcels.add(parcel);
    group.bytes += bytes;
    this.#flushSoon();
    return () => {
      if (group.parcels.delete(parcel) && group.parcels.size === 0) group.call?.cancel();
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
    const { parcels, metadata } = group;
    // A check that fails runs the user's listeners, which may end a tenure that was checked before.
    for (let size = 0; size !== parcels.size; ) {
      size = parcels.size;
      for (const parcel of parcels) if (!this.#maySend(parcel)) parcels.delete(parcel);
    }
    const sent = [...parcels];
    if (sent.length <= 1) {
      if (sent[0]) group.call = callOnce(this.connection, sent[0]);
      return;
    }
    mark("client: sent a batch");
    const calls = sent.map(({ path, request }) => ({ method: NUMBERS.get(path) ?? 0, request }));
    group.call = callOnce(this.connection, {
      ...{ path: BATCH.path, request: BATCH.encode({ calls }), metadata },
      resolve: (response) => this.#answered(sent, parcels, response),
      reject: (error) => this.#failed(parcels, error),
    });
  }

  #maySend(parcel: Parcel): boolean {
    try {
      parcel.terms.beforeSend?.();
      this.retired.throwIfAborted();
      return true;
    } catch {
      mark("client: a request was withheld from its batch");
      parcel.reject(new Withheld());
      return false;
    }
  }

  #answered(sent: readonly Parcel[], awaited: Set<Parcel>, response: Uint8Array): void {
    let results: BatchedResult[];
    try {
      ({ results } = BATCH.decode(response));
    } catch (error) {
      this.#failed(awaited, new ConnectionError(messageOf(error), false));
      return;
    }
    for (const [at, parcel] of sent.entries()) {
      if (!awaited.has(parcel)) continue;
      const result = results[at];
      if (!result || result.dropped) this.#dropped(parcel);
      else if (result.status === Status.OK) parcel.resolve(result.response);
      else parcel.reject(new GrpcError(result.status, result.text));
    }
  }

  /** The server made the call, and had no room for its answer. */
  #dropped(parcel: Parcel): void {
    if (!parcel.terms.repeatable) parcel.reject(new ConnectionError("the server dropped its answer", false));
    else if (this.#maySend(parcel)) callOnce(this.connection, parcel);
  }

  #failed(parcels: Set<Parcel>, error: unknown): void {
    // A balancer has passed it to a server of another kind.
    if (lacksMethod(error)) this.#served = false;
    for (const parcel of parcels) parcel.reject(lacksMethod(error) ? new Withheld() : error);
  }
}
