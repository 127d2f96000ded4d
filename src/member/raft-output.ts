import type { Timer } from "../base/clock.js";
import type { Storage } from "../storage/storage.js";
import type { Context } from "./context.js";
import type { Integrity } from "./integrity/integrity.js";
import type { Loop } from "./loop.js";
import { fromRaft } from "./peers/codec.js";
import type { Outbox } from "./peers/outbox.js";

/** How long a leader's news may wait for an append to ride on. A frame costs more than the entries in it. */
export const HOLD_MAX_MS = 1;

/** Carries what Raft has to store to the disk, and what it has to say to the peers. */
export class RaftOutput {
  #holdTimer: Timer | undefined;
  #heldLongEnough = false;

  constructor(
    private readonly context: Context,
    private readonly loop: Loop,
    private readonly storage: Storage,
    private readonly outbox: Outbox,
    private readonly integrity: Integrity,
    private readonly onWritten: ((durationMs: number) => void) | undefined,
  ) {}

  /** Begins the next write to the log, unless one is in flight. */
  store(): void {
    const { raft, clock, fail, wake } = this.context;
    const { storage, loop, onWritten } = this;
    const write = raft.takeWrite();
    if (write === undefined) return;
    const startMs = clock.monotonicMs();
    const done = (): void => {
      onWritten?.(clock.monotonicMs() - startMs);
      raft.writeDone();
      wake();
    };
    storage.write(write).then(() => loop.guard(done), fail);
  }

  send(): void {
    const { raft, clock } = this.context;
    const { outbox, integrity } = this;
    for (const { to, message } of raft.takeMessages(
      this.#heldLongEnough ? "all" : "urgent",
      clock.monotonicMs(),
    ))
      outbox.send(to, message.term, fromRaft(message), integrity.piggybackFor(to, message.type));
    this.#heldLongEnough = false;
    if (raft.leadership?.holdsNews) this.#holdTimer ??= this.loop.after(HOLD_MAX_MS, this.#endHold);
    else this.#cancelHold();
  }

  stop(): void {
    this.#cancelHold();
  }

  #cancelHold(): void {
    this.#holdTimer?.cancel();
    this.#holdTimer = undefined;
  }

  readonly #endHold = (): void => {
    this.#holdTimer = undefined;
    this.#heldLongEnough = true;
    this.context.wake();
  };
}
