import type { Timer } from "../base/clock.js";
import { mark } from "../base/coverage.js";
import { deferred } from "../base/deferred.js";
import type { Random } from "../base/random.js";
import { NOBODY } from "../raft/message.js";
import { TICK_MS } from "../raft/timing.js";
import type { Storage } from "../storage/storage.js";
import { dispatch } from "./dispatch.js";
import type { Loop } from "./loop.js";
import { checkLevel } from "./membership/level.js";
import type { Parts } from "./parts.js";
import type { PeerInbox } from "./peers/network.js";
import type { PeerHandler } from "./peers/peers.js";

/**
 * A member's loop. A frame, a tick or a finished write steps Raft as it arrives, and a client's request joins a
 * queue. Each asks for a turn, which then does all that has become due, in batches. Nothing in a turn waits.
 */
export class Replica implements PeerInbox {
  readonly #handler: PeerHandler;
  readonly #ended = deferred<unknown>();
  #timer: Timer | undefined;

  constructor(
    private readonly loop: Loop,
    private readonly parts: Parts,
    private readonly storage: Storage,
    private readonly random: Random,
  ) {
    this.#handler = {
      deliver: (frame) => dispatch(frame, parts),
      claim: (newcomer) => parts.membership.claim(newcomer),
      forkEnded: () => parts.jump.repeat(),
    };
  }

  /** Resolves once the member has let go of its disk: to the error that stopped it, if one did. */
  get ended(): Promise<unknown> {
    return this.#ended.promise;
  }

  /** Replays what is known to be committed, then starts the clock. */
  start(): void {
    const { context, applier, availability, integrity, lifecycle } = this.parts;
    availability.onChange((withdrawn) => {
      for (const part of lifecycle) {
        if (withdrawn) part.withdraw?.();
        else part.resume?.();
      }
    });
    this.loop.start(
      () => this.#turn(),
      (error) => void this.stop(error),
    );
    this.loop.guard(() => {
      checkLevel(context.self, context.raft.log.committedConfiguration);
      while (context.raft.log.hasEntriesToApply) {
        applier.applySlice();
        while (applier.state.sweep());
      }
      // Only now, as nobody waits for the scrubs that were replayed.
      applier.onScrub = (position, version) => integrity.scrub(position, version);
      availability.update();
      this.#tick();
    });
  }

  receive(bytes: Uint8Array): Uint8Array | undefined {
    this.loop.wake();
    return this.loop.guard(() => this.parts.peers.receive(bytes, this.#handler));
  }

  peerGone(id: bigint): void {
    const { raft } = this.parts.context;
    if (id !== raft.leader) return;
    mark("member: leader's address refused");
    raft.campaign("the leader's link closed and its address refuses connections");
    this.loop.wake();
  }

  stop(error?: unknown): Promise<unknown> {
    if (!this.loop.running) return this.ended;
    this.loop.stop();
    this.#timer?.cancel();
    Promise.all(this.parts.lifecycle.map((part) => part.stop?.(error)))
      .then(() => this.storage.close())
      .then(
        () => this.#ended.resolve(error),
        (closing: unknown) => this.#ended.resolve(error ?? closing),
      );
    return this.ended;
  }

  #tick(): void {
    const { context, peers, lifecycle } = this.parts;
    this.#timer = this.loop.after(TICK_MS, () => this.#tick());
    if (!peers.mayBeCopy) context.raft.tick(this.random());
    for (const part of lifecycle) part.tick?.();
    this.loop.wake();
  }

  #turn(): void {
    const { context, leaderWatch, availability, applier, consul, watches } = this.parts;
    const { jump, renewals, proposals, reads, output } = this.parts;
    const { raft } = context;

    // Notice what has changed since the last turn. Leases and sessions do not run while nobody can renew them.
    leaderWatch.update();
    availability.update();
    applier.leaseClock.setRunning(raft.leader !== NOBODY && !availability.inDoubt);
    consul.turn();

    // Apply what is committed, which answers the writes in it.
    if (raft.log.hasEntriesToApply) {
      applier.applySlice();
      watches.current.notify();
    }

    // Give Raft, or the leader, the requests that have gathered.
    if (raft.leadership) jump.propose(raft.leadership);
    renewals.flush();
    proposals.flush();
    reads.answer();
    reads.ask();

    output.store();
    output.send();

    // Answer reads. A lone voter's round is confirmed as soon as it is sent.
    reads.answer();
    reads.release();

    if (applier.state.sweep() || raft.log.hasEntriesToApply) this.loop.wake();
  }
}
