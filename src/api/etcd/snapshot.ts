import { create } from "@bufbuild/protobuf";
import type { Timer } from "../../base/clock.js";
import { VERSION } from "../../base/version.js";
import { BackupEncoder } from "../../protocol/backup.js";
import { etcdError } from "../../protocol/etcd-errors.js";
import { type BackupSummary, BackupSummarySchema } from "../../protocol/generated/backup_pb.js";
import {
  Maintenance,
  RangeRequestSchema,
  type SnapshotResponse,
  SnapshotResponseSchema,
} from "../../protocol/generated/etcd_pb.js";
import type { StateView } from "../../state/view.js";
import { toGrpcError } from "./errors.js";
import type { EtcdMember } from "./member.js";
import { type Route, stream, type TypedCaller } from "./method.js";

/** Each one keeps alive whatever is overwritten while it runs. */
const BACKUPS_MAX = 4;
/** Go's clients take messages of 4 MiB unless told otherwise, and a chunk with a large value is near that. */
const BLOB_MAX_BYTES = 1024 * 1024;
/** A client that reads nothing for this long loses its frozen view. */
export const STALL_MAX_MS = 60_000;

export function snapshotRoute(member: EtcdMember): Route {
  let running = 0;
  return stream(member, Maintenance.method.snapshot, (caller) => {
    if (running >= BACKUPS_MAX) throw etcdError("tooManyRequests");
    running++;
    const transfer = new Transfer(member, caller);
    return {
      receive() {
        transfer.begin();
        return true;
      },
      requestsEnded: () => transfer.begin(),
      resume: () => transfer.resume(),
      close() {
        running--;
        transfer.close();
      },
    };
  });
}

/** What a backup says of a state, apart from where and when it was taken. */
export function summarise(
  state: StateView,
): Pick<BackupSummary, "revision" | "keys" | "leases" | "consulIndex"> {
  const everything = { key: Uint8Array.of(0), rangeEnd: Uint8Array.of(0), countOnly: true };
  let leases = 0n;
  for (const _ of state.leases()) leases++;
  return {
    revision: state.revision,
    consulIndex: BigInt(state.consul.tables.index),
    keys: state.range(create(RangeRequestSchema, everything)).count + BigInt(state.consul.tables.pairs.size),
    leases,
  };
}

/** Sends one chunk in each turn of the event loop, and only while the client has room for it. */
class Transfer {
  readonly #member: EtcdMember;
  readonly #caller: TypedCaller<SnapshotResponse>;
  #begun = false;
  #closed = false;
  #responses: Iterator<SnapshotResponse> | undefined;
  /** Runs while the client has no room. */
  #stall: Timer | undefined;

  constructor(member: EtcdMember, caller: TypedCaller<SnapshotResponse>) {
    this.#member = member;
    this.#caller = caller;
  }

  begin(): void {
    if (this.#begun) return;
    this.#begun = true;
    this.#member.confirmRead().then(
      () => {
        if (this.#closed) return;
        this.#responses = freeze(this.#member);
        this.#sendSoon();
      },
      (error) => this.#closed || this.#caller.end(toGrpcError(error)),
    );
  }

  resume(): void {
    if (this.#stall === undefined) return;
    this.#stall.cancel();
    this.#stall = undefined;
    this.#sendSoon();
  }

  close(): void {
    this.#closed = true;
    this.#stall?.cancel();
    this.#stall = this.#responses = undefined;
  }

  #sendSoon(): void {
    const { clock } = this.#member;
    clock.soon(() => {
      const next = this.#responses?.next();
      if (next === undefined) return;
      if (next.done) this.#caller.end();
      else if (this.#caller.send(next.value)) this.#sendSoon();
      else this.#stall = clock.after(STALL_MAX_MS, () => this.#caller.end(etcdError("timeout")));
    });
  }
}

/** The state as it is now, as a backup file in pieces. */
function freeze({
  state,
  appliedPosition: { index, term },
  clusterId,
  featureLevel,
  clock,
}: EtcdMember): Iterator<SnapshotResponse> {
  const summary = create(BackupSummarySchema, {
    ...summarise(state),
    ...{ cluster: clusterId, index: BigInt(index), term: BigInt(term), featureLevel },
    ...{ takenAtMs: BigInt(Math.floor(clock.wallMs())), source: `Tenure ${VERSION}` },
  });
  return responsesOf(state.snapshot(), summary, state.liveBytes + state.historyBytes);
}

/** The file's size is known only at its end, so what remains is an estimate until it is 0. */
function* responsesOf(
  chunks: Iterable<Uint8Array>,
  summary: BackupSummary,
  estimatedBytes: number,
): Generator<SnapshotResponse> {
  const encoder = new BackupEncoder();
  const header = { revision: summary.revision };
  for (const chunk of chunks) {
    const bytes = encoder.add(chunk);
    const remainingBytes = BigInt(Math.max(1, estimatedBytes - encoder.bytes));
    for (let start = 0; start < bytes.length; start += BLOB_MAX_BYTES) {
      const blob = bytes.subarray(start, start + BLOB_MAX_BYTES);
      yield create(SnapshotResponseSchema, { header, remainingBytes, blob });
    }
  }
  yield create(SnapshotResponseSchema, { header, blob: encoder.finish(summary) });
}
