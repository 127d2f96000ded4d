import type { MessageInitShape } from "@bufbuild/protobuf";
import { Backoff } from "../../base/backoff.js";
import { mark } from "../../base/coverage.js";
import { hex } from "../../base/hex.js";
import type { SnapshotAck, SnapshotChunkSchema } from "../../protocol/generated/peer_pb.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import type { IntegrityStatus } from "../integrity/status.js";
import { fromPosition } from "../peers/codec.js";
import { freeze, type OutgoingSnapshot } from "./saver.js";

/** Chunks sent and not yet on the follower's disk. This is all the memory that a transfer adds. */
export const WINDOW_CHUNKS = 4;
/** Either side gives up a transfer that has not moved for this long. */
export const TRANSFER_IDLE_MAX_MS = 10_000;

/** The wait doubles and never shrinks: on a slow link, copies of the window would be what holds it up. */
const RESEND = { firstMs: 1000, maxMs: 4000 };

interface Transfer extends OutgoingSnapshot {
  readonly id: number;
  readonly term: number;
  readonly sources: bigint[];
  /** Only a repair has one. */
  readonly vouchedHash: bigint | undefined;
  readonly window: MessageInitShape<typeof SnapshotChunkSchema>[];
  storedCount: number;
  ended: boolean;
  movedAtMs: number;
  sentAtMs: number;
  readonly resend: Backoff;
}

/** Streams the leader's state to each follower that its log can no longer serve, or that needs a repair. */
export class SnapshotSender {
  readonly #transfers = new Map<bigint, Transfer>();
  #count = 0;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly status: IntegrityStatus,
  ) {}

  /** The index of the snapshot on its way to this follower, which will need the log from there on. */
  indexFor(follower: bigint): number | undefined {
    return this.#transfers.get(follower)?.header.index;
  }

  tick(): void {
    const { raft, clock } = this.context;
    // A state that is known to be wrong is passed to nobody.
    const leader = this.status.quarantined ? undefined : raft.leadership;
    // One that may be about to prove wrong must not take the place of a member's own.
    const { rebuilding } = this.status;
    const nowMs = clock.monotonicMs();
    for (const [to, transfer] of this.#transfers) {
      const flow = transfer.term === leader?.term ? leader.followers.get(to)?.flow : undefined;
      const repair = transfer.vouchedHash !== undefined;
      const needed = flow !== undefined && (flow === "snapshot") !== repair && !rebuilding;
      const outrun =
        transfer.ended &&
        transfer.window.length === 0 &&
        (repair || transfer.header.index < raft.log.base.index);
      if (!needed || outrun || nowMs - transfer.movedAtMs >= TRANSFER_IDLE_MAX_MS) this.#transfers.delete(to);
      else if (nowMs - transfer.sentAtMs >= transfer.resend.delayMs) {
        transfer.resend.next();
        transfer.sentAtMs = nowMs;
        this.#send(to, transfer, transfer.window);
      }
    }
    for (const [to, { flow, responsive }] of leader?.followers ?? []) {
      if (flow !== "snapshot" || !responsive || rebuilding || this.#transfers.has(to)) continue;
      this.#begin(to, freeze(this.context, this.applier), this.#lineage(), undefined);
    }
  }

  /** What only an operator's choice vouches for makes a copy, which is no second opinion. */
  beginRepair(to: bigint, state: OutgoingSnapshot, vouchedHash: bigint, trusted: bigint): void {
    this.#begin(to, state, trusted === 0n ? [] : [trusted, ...this.#lineage()], vouchedHash);
  }

  endRepair(to: bigint): void {
    if (this.#transfers.get(to)?.vouchedHash !== undefined) this.#transfers.delete(to);
  }

  acknowledged(from: bigint, term: number, { transfer: id, count, unknown }: SnapshotAck): void {
    const transfer = this.#transfers.get(from);
    if (transfer?.id !== id || transfer.term !== term || term !== this.context.raft.term) return;
    if (this.status.quarantined || this.status.rebuilding) this.#transfers.delete(from);
    else if (unknown) {
      mark("snapshot: transfer forgotten by the follower");
      this.#transfers.delete(from);
    } else if (count > transfer.storedCount) {
      // Its answers to heartbeats queue behind the window, and the quorum may need it.
      this.context.raft.leadership?.heardFrom(from);
      transfer.storedCount += transfer.window.splice(0, count - transfer.storedCount).length;
      this.#fill(from, transfer);
    }
  }

  #lineage(): bigint[] {
    return [this.context.id, ...this.status.facts.sources];
  }

  #begin(to: bigint, state: OutgoingSnapshot, sources: bigint[], vouchedHash: bigint | undefined): void {
    const { raft, logger } = this.context;
    const transfer: Transfer = {
      ...state,
      id: ++this.#count,
      term: raft.term,
      sources,
      vouchedHash,
      window: [],
      storedCount: 0,
      ended: false,
      movedAtMs: 0,
      sentAtMs: 0,
      resend: new Backoff(RESEND),
    };
    this.#transfers.set(to, transfer);
    logger.info(
      { to: hex(to), index: transfer.header.index },
      `sending a snapshot to a member that ${vouchedHash === undefined ? "is behind" : "needs a repair"}`,
    );
    this.#fill(to, transfer);
  }

  #fill(to: bigint, transfer: Transfer): void {
    const { header, window } = transfer;
    transfer.movedAtMs = transfer.sentAtMs = this.context.clock.monotonicMs();
    while (!transfer.ended && window.length < WINDOW_CHUNKS) {
      const next = transfer.chunks.next();
      transfer.ended = next.done === true;
      const value = {
        transfer: transfer.id,
        sequence: transfer.storedCount + window.length,
        position: fromPosition(header),
        configuration: header.configuration,
        sources: transfer.sources,
        vouchedHash: transfer.vouchedHash,
        ...(next.done ? { last: true } : { data: next.value }),
      };
      window.push(value);
      this.#send(to, transfer, [value]);
    }
  }

  #send(to: bigint, { storedCount: stored }: Transfer, chunks: Transfer["window"]): void {
    for (const chunk of chunks) this.context.send(to, { case: "snapshotChunk", value: { ...chunk, stored } });
  }
}
