import type { Timer } from "../base/clock.js";
import { mark } from "../base/coverage.js";
import { deferred } from "../base/deferred.js";
import { randomId } from "../base/random.js";
import { NOBODY } from "../raft/message.js";
import { TICK_MS } from "../raft/timing.js";
import type { State } from "../state/state.js";
import type { SnapshotHeader, Storage } from "../storage/storage.js";
import { Applier } from "./applier.js";
import { ConsulKeeper } from "./consul/keeper.js";
import type { Context } from "./context.js";
import { AuthMark } from "./disk/auth-mark.js";
import { DiskCare } from "./disk/care.js";
import { dispatch } from "./dispatch.js";
import { HaltError } from "./halt.js";
import { Integrity } from "./integrity/integrity.js";
import { Standing } from "./integrity/standing.js";
import { LeaderWatch } from "./leader-watch.js";
import { Housekeeper } from "./leases/housekeeper.js";
import { Renewals } from "./leases/renewals.js";
import { Loop } from "./loop.js";
import { checkLevel, Roster } from "./membership/roster.js";
import { Outlet } from "./outlet.js";
import type { PeerInbox } from "./peers/network.js";
import { Peers } from "./peers/peers.js";
import { Post } from "./peers/post.js";
import { resumeRestored } from "./peers/restoration.js";
import { RollCall } from "./peers/roll-call.js";
import { Reads } from "./reads/reads.js";
import type { MemberOptions, Parts } from "./recovery.js";
import { trimLog } from "./snapshots/log-trim.js";
import { SnapshotReceiver } from "./snapshots/receiver.js";
import { SnapshotSaver } from "./snapshots/saver.js";
import { SnapshotSender } from "./snapshots/sender.js";
import { Chronicle } from "./timeline/chronicle.js";
import type { OutOfService } from "./unavailable.js";
import { Watches } from "./watches/watches.js";
import { Intake } from "./writes/intake.js";
import { Proposals } from "./writes/proposals.js";
import { RevisionJump } from "./writes/revision-jump.js";

/**
 * A member's loop. Ticks, frames, finished writes and requests each change some part and wake it; one
 * turn then does all that has become due, in batches. Nothing in a turn waits, for the disk or a peer.
 */
export class Replica implements PeerInbox {
  repairs = 0;
  /** Its state is not to be trusted, so it serves no client. */
  withdrawn = false;
  readonly withdrawalListeners = new Set<() => void>();
  /** Replaced after a withdrawal, so do not keep it. */
  watches: Watches;
  readonly context: Context;
  readonly peers: Peers;
  readonly proposals: Proposals;
  readonly renewals: Renewals;
  readonly reads: Reads;
  readonly roster: Roster;
  readonly applier: Applier;
  readonly integrity: Integrity;
  readonly leaderWatch: LeaderWatch;
  readonly disk: DiskCare;
  readonly authMark: AuthMark;
  readonly consul: ConsulKeeper;
  readonly rollCall: RollCall;
  readonly intake: Intake;
  readonly jump: RevisionJump;
  readonly sender: SnapshotSender;
  readonly receiver: SnapshotReceiver;
  readonly #options: MemberOptions;
  readonly #storage: Storage;
  readonly #loop: Loop;
  readonly #outlet: Outlet;
  readonly #housekeeper: Housekeeper;
  readonly #saver: SnapshotSaver;
  readonly #ended = deferred<unknown>();
  #timer: Timer | undefined;

  constructor(options: MemberOptions, { self, storage, formation, raft, state, mended, note }: Parts) {
    const { clock, logger, settings, random, network, onWritten } = options;
    const origin = randomId(random);
    const post = new Post({ ...self, run: origin }, formation, raft, network, clock);
    const fail = (error: unknown): void => void this.stop(error);
    this.#loop = new Loop(clock, () => this.#turn(), fail);
    const context: Context = {
      ...{ self, origin, raft, clock, logger, settings },
      chronicle: new Chronicle(this),
      get id() {
        return formation.id;
      },
      send: (to, body) => {
        if (this.#loop.running) post.send(to, raft.term, body);
      },
      wake: () => this.#loop.wake(),
      repaired: () => void this.repairs++,
      fail,
    };
    this.context = context;
    this.#options = options;
    this.#storage = storage;
    this.jump = new RevisionJump(context);
    this.intake = new Intake(raft, clock, this.jump);
    resumeRestored(state, formation.identity, raft.log.base.index);
    this.peers = new Peers(context, formation, post, storage, {
      deliver: (frame) => dispatch(frame, this),
      claim: (newcomer) => this.roster.claim(newcomer),
      forkEnded: () => this.jump.repeat(),
      beginAt: (revision) => {
        this.applier.state.beginAt(revision);
        this.watches.notify();
      },
    });
    this.proposals = new Proposals(context, this.intake);
    this.renewals = new Renewals(context, this.proposals);
    this.reads = new Reads(context);
    this.roster = new Roster(context, this.peers, this.reads, random);
    this.applier = new Applier(context, this.proposals, this.roster, state);
    this.watches = this.#newWatches();
    this.consul = new ConsulKeeper(this);
    this.leaderWatch = new LeaderWatch(context);
    this.rollCall = new RollCall(this, formation);
    this.disk = new DiskCare(context, storage, mended);
    this.#housekeeper = new Housekeeper(context, this.applier);
    this.authMark = new AuthMark(this, storage, formation);
    const standing = new Standing(context, storage, note);
    this.#saver = new SnapshotSaver(context, this.applier, storage, standing);
    this.sender = new SnapshotSender(context, this.applier, standing);
    this.integrity = new Integrity(context, {
      ...{ applier: this.applier, storage, standing, sender: this.sender, health: this.roster.health },
      disk: this.disk,
      formation,
      changed: () => this.#updateService(),
    });
    this.#outlet = new Outlet(context, {
      loop: this.#loop,
      storage,
      post,
      integrity: this.integrity,
      onWritten,
    });
    this.receiver = new SnapshotReceiver(context, storage, (arrival) =>
      this.integrity.take(arrival, () => this.#install(arrival.header, arrival.state)),
    );
  }

  get running(): boolean {
    return this.#loop.running;
  }

  get outOfService(): OutOfService | undefined {
    if (!this.#loop.running) return "stopped";
    return this.withdrawn ? "withdrawn" : undefined;
  }

  /** It is withdrawn only because nobody can say yet whether its state is right. */
  get inDoubt(): boolean {
    return this.#loop.running && this.integrity.standing.inDoubt && !this.disk.catchingUp;
  }

  /** Resolves once the member has let go of its disk: to the error that stopped it, if one did. */
  get ended(): Promise<unknown> {
    return this.#ended.promise;
  }

  /** Replays what is known to be committed, then starts the clock. */
  start(): void {
    this.#loop.guard(() => {
      checkLevel(this.context.self, this.context.raft.log.committedConfiguration);
      while (this.context.raft.log.hasEntriesToApply) {
        this.applier.applySlice();
        while (this.applier.state.sweep());
      }
      this.applier.onScrub = (position, version) => this.integrity.scrub(position, version);
      this.#updateService();
      this.#tick();
    });
  }

  receive(bytes: Uint8Array): Uint8Array | undefined {
    this.#loop.wake();
    return this.#loop.guard(() => this.peers.receive(bytes));
  }

  peerGone(id: bigint): void {
    const { raft } = this.context;
    if (id !== raft.leader) return;
    mark("member: leader's address refused");
    raft.campaign("the leader's link closed and its address refuses connections");
    this.#loop.wake();
  }

  stop(error?: unknown): Promise<unknown> {
    if (!this.#loop.running) return this.ended;
    this.#loop.running = false;
    this.#timer?.cancel();
    this.#outlet.cancelHold();
    this.renewals.flush();
    this.proposals.stop();
    this.reads.fail("stopped");
    this.integrity.stop();
    this.roster.changes.stop(error instanceof HaltError && error.kind === "removed");
    this.watches.close();
    Promise.all([this.#saver.stop(), this.receiver.stop()])
      .then(() => this.#storage.close())
      .then(
        () => this.#ended.resolve(error),
        (closing: unknown) => this.#ended.resolve(error ?? closing),
      );
    return this.ended;
  }

  get #unfit(): boolean {
    return this.integrity.quarantine.active || this.integrity.standing.inDoubt || this.disk.catchingUp;
  }

  /** A withdrawn member still stores entries and votes, as neither depends on its state. */
  #updateService(): void {
    this.context.raft.standsAside = this.integrity.quarantine.active;
    if (this.withdrawn === this.#unfit || !this.#loop.running) return;
    this.withdrawn = this.#unfit;
    this.#housekeeper.forget();
    this.#loop.wake();
    if (!this.withdrawn) {
      this.watches = this.#newWatches();
      return;
    }
    this.renewals.flush();
    this.proposals.withdraw();
    this.reads.fail("withdrawn");
    this.watches.close();
    for (const listener of [...this.withdrawalListeners]) listener();
  }

  #newWatches(): Watches {
    return new Watches({
      clock: this.context.clock,
      state: () => this.applier.state,
      progressIntervalMs: this.context.settings.progressIntervalMs,
    });
  }

  #tick(): void {
    const { raft } = this.context;
    this.#timer = this.#loop.after(TICK_MS, () => this.#tick());
    if (!this.peers.mayBeCopy) raft.tick(this.#options.random());
    this.applier.leaseClock.tick();
    this.peers.tick();
    this.proposals.tick();
    this.reads.tick();
    this.roster.tick();
    this.context.chronicle.tick();
    this.integrity.tick();
    if (!this.withdrawn) this.#housekeeper.tick();
    this.consul.tick();
    this.disk.tick();
    this.authMark.tick();
    this.#saver.tick();
    this.sender.tick();
    this.receiver.tick();
    trimLog(this.context, this.sender, this.integrity, this.applier.state.liveBytes);
    this.#loop.wake();
  }

  #turn(): void {
    const { raft } = this.context;
    this.leaderWatch.update();
    this.#updateService();
    this.applier.leaseClock.setRunning(raft.leader !== NOBODY && !this.inDoubt);
    this.consul.turn();
    if (raft.log.hasEntriesToApply) {
      this.applier.applySlice();
      this.watches.notify();
    }

    if (raft.leadership) this.jump.propose(raft.leadership);
    this.renewals.flush();
    this.proposals.flush();
    this.reads.answer();
    this.reads.ask();
    this.#outlet.flush();
    // A lone voter's round is confirmed as soon as it begins.
    this.reads.answer();
    this.reads.release();

    if (this.applier.state.sweep() || raft.log.hasEntriesToApply) this.#loop.wake();
  }

  #install(header: SnapshotHeader, state: State): boolean {
    const { raft, logger } = this.context;
    this.#loop.wake();
    if (!this.#loop.running || !raft.restore(header, header.configuration)) return false;
    mark("snapshot: installed");
    this.applier.replace(state, header);
    this.watches.notify();
    logger.info({ index: header.index, revision: String(state.revision) }, "caught up from a snapshot");
    return true;
  }
}
