import { mark } from "../../base/coverage.js";
import { SerialQueue } from "../../base/serial-queue.js";
import type { SnapshotChunk } from "../../protocol/generated/peer_pb.js";
import { MalformedSnapshotError, StateLoader } from "../../state/loader.js";
import type { SnapshotHeader, SnapshotWriter, Storage } from "../../storage/storage.js";
import type { Context } from "../context.js";
import { MalformedFrame, toPosition } from "../peers/codec.js";
import type { SnapshotInstaller } from "./installer.js";
import { snapshotFailed } from "./saver.js";
import { TRANSFER_IDLE_MAX_MS, WINDOW_CHUNKS } from "./sender.js";

interface Transfer {
  readonly from: bigint;
  readonly term: number;
  readonly id: number;
  readonly header: SnapshotHeader;
  /** Gone once the transfer is complete or given up. */
  loader: StateLoader | undefined;
  writer?: SnapshotWriter;
  /** Chunks that overtook one before them, by sequence. */
  readonly early: Map<number, SnapshotChunk>;
  receivedCount: number;
  storedCount: number;
  heardAtMs: number;
}

/** Takes a leader's snapshot onto the disk and into a new state, while the old state goes on serving. */
export class SnapshotReceiver {
  #transfer: Transfer | undefined;
  /** Disk work runs in order of arrival. */
  readonly #work = new SerialQueue();

  constructor(
    private readonly context: Context,
    private readonly storage: Storage,
    private readonly installer: SnapshotInstaller,
  ) {}

  receive(from: bigint, term: number, chunk: SnapshotChunk): void {
    const { raft, clock, send } = this.context;
    raft.heardFrom(from, term);
    if (term !== raft.term || this.#work.size > WINDOW_CHUNKS) return;
    const current = this.#transfer?.term === term ? this.#transfer : undefined;
    if (current && current.id > chunk.transfer) return;
    const known = current?.id === chunk.transfer ? current : undefined;
    if (chunk.stored > (known?.receivedCount ?? 0)) {
      send(from, { case: "snapshotAck", value: { transfer: chunk.transfer, unknown: true } });
      return;
    }

    const transfer = known ?? this.#begin(from, term, chunk);
    const { early } = transfer;
    transfer.heardAtMs = clock.monotonicMs();
    if (chunk.sequence < transfer.receivedCount) this.#acknowledge(transfer);
    else if (chunk.sequence < transfer.receivedCount + WINDOW_CHUNKS) early.set(chunk.sequence, chunk);
    for (;;) {
      const next = early.get(transfer.receivedCount);
      if (next === undefined) return;
      early.delete(transfer.receivedCount++);
      this.#enqueue(transfer, () => this.#store(transfer, next));
    }
  }

  tick(): void {
    const heardAtMs = this.#transfer?.heardAtMs ?? Number.POSITIVE_INFINITY;
    if (this.context.clock.monotonicMs() - heardAtMs >= TRANSFER_IDLE_MAX_MS) this.#abandon();
  }

  stop(): Promise<void> {
    this.#abandon();
    return this.#work.drained();
  }

  #begin(from: bigint, term: number, { transfer: id, position, configuration }: SnapshotChunk): Transfer {
    if (configuration === undefined) throw new MalformedFrame("its snapshot names no members");
    const header = { ...toPosition(position), configuration };
    this.#abandon();
    const loader = new StateLoader();
    this.#transfer = {
      from,
      term,
      id,
      header,
      loader,
      early: new Map(),
      receivedCount: 0,
      storedCount: 0,
      heardAtMs: 0,
    };
    return this.#transfer;
  }

  async #store(transfer: Transfer, { data, last, sources, vouchedHash }: SnapshotChunk): Promise<void> {
    const { loader, header } = transfer;
    if (loader === undefined) return;
    transfer.writer ??= await this.storage.beginSnapshot(header);
    if (last) {
      const state = loader.finish();
      transfer.loader = undefined;
      await this.installer.fromLeader({ header, state, writer: transfer.writer, sources, vouchedHash });
      await transfer.writer.abort();
      transfer.writer = undefined;
    } else {
      loader.add(data);
      await transfer.writer.write(data);
    }
    transfer.storedCount++;
    this.#acknowledge(transfer);
  }

  #acknowledge({ from, term, id, storedCount }: Transfer): void {
    if (term !== this.context.raft.term) return;
    this.context.send(from, { case: "snapshotAck", value: { transfer: id, count: storedCount } });
  }

  #abandon(): void {
    const transfer = this.#transfer;
    this.#transfer = undefined;
    if (transfer?.loader === undefined) return;
    mark("snapshot: transfer abandoned");
    transfer.loader = undefined;
    this.#enqueue(transfer, async () => transfer.writer?.abort());
  }

  /** A transfer that fails goes quiet, so the leader waits before it tries again. */
  #enqueue(transfer: Transfer, step: () => Promise<void>): void {
    void this.#work.run(() =>
      step().catch(async (error) => {
        transfer.loader = undefined;
        // Frames have checksums, so the fault is in the sender's state, and no reason for this member to stop.
        if (error instanceof MalformedSnapshotError)
          this.context.logger.warn({ cause: error.message }, "dropped a snapshot from the leader");
        else snapshotFailed(this.context, error);
        await transfer.writer?.abort();
      }),
    );
  }
}
