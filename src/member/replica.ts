import type { Timer } from "../base/clock.js";
import { mark } from "../base/coverage.js";
import { deferred } from "../base/deferred.js";
import { randomId } from "../base/random.js";
import { NOBODY } from "../raft/message.js";
import { TICK_MS } from "../raft/timing.js";
import type { State } from "../state/state.js";
import type { SnapshotHeader, Storage } from "../storage/storage.js";
import type { Frame } from "../wire/generated/peer_pb.js";
import { Applier } from "./applier.js";
import { ConsulKeeper } from "./consul/keeper.js";
import type { Context } from "./context.js";
import { AuthMark } from "./disk/auth-mark.js";
import { DiskCare } from "./disk/care.js";
import { HaltError } from "./halt.js";
import { Housekeeper } from "./housekeeper.js";
import { Intake } from "./intake.js";
import { Integrity } from "./integrity/integrity.js";
import { Standing } from "./integrity/standing.js";
import { LeaderWatch } from "./leader-watch.js";
import { checkLevel, Roster } from "./membership/roster.js";
import { fromRaft, toCount, toRaft } from "./peer/codec.js";
import type { PeerInbox } from "./peer/network.js";
import { Peers } from "./peer/peers.js";
import { Post } from "./peer/post.js";
import { resumeRestored } from "./peer/restoration.js";
import { Proposals } from "./proposals.js";
import { Reads } from "./reads.js";
import type { MemberOptions, Parts } from "./recovery.js";
import { Renewals } from "./renewals.js";
import { RollCall } from "./roll-call.js";
import { SnapshotReceiver } from "./snapshot/receiver.js";
import { SnapshotSaver } from "./snapshot/saver.js";
import { SnapshotSender } from "./snapshot/sender.js";
import { Chronicle } from "./timeline/chronicle.js";
import { Watches } from "./watch/watches.js";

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
  readonly #options: MemberOptions;
  readonly #storage: Storage;
  readonly #post: Post;
  readonly #intake: Intake;
  readonly #housekeeper: Housekeeper;
  readonly #saver: SnapshotSaver;
  readonly #sender: SnapshotSender;
  readonly #receiver: SnapshotReceiver;
  readonly #ended = deferred<unknown>();
  #timer: Timer | undefined;
  #awake = false;
  #running = true;

  constructor(options: MemberOptions, { self, storage, formation, raft, state, mended, note }: Parts) {
    const { clock, logger, settings, random, network } = options;
    const post = new Post(self, formation, raft, network, clock);
    const context: Context = {
      ...{ self, origin: randomId(random), raft, clock, logger, settings },
      chronicle: new Chronicle(this),
      get id() {
        return formation.id;
      },
      send: (to, body) => {
        if (this.#running) post.send(to, raft.term, body);
      },
      wake: () => this.#wake(),
      repaired: () => void this.repairs++,
      fail: (error) => void this.stop(error),
    };
    this.context = context;
    this.#options = options;
    this.#storage = storage;
    this.#post = post;
    this.#intake = new Intake(raft, clock);
    resumeRestored(state, formation.identity, raft.log.base.index);
    this.peers = new Peers(context, formation, post, storage, {
      deliver: (frame) => this.#dispatch(frame),
      claim: (newcomer) => this.roster.claim(newcomer),
      beginAt: (revision) => {
        this.applier.state.beginAt(revision);
        this.watches.notify();
      },
      isEmpty: () => {
        const { revision, consul } = this.applier.state;
        return revision === 1n && consul.tables.index === 1 && raft.log.appliedIndex === raft.log.lastIndex;
      },
    });
    this.proposals = new Proposals(context, this.#intake);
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
    this.#saver = new SnapshotSaver(context, this.applier, storage, () => this.integrity.quarantine.active);
    const standing = new Standing(context, storage, note);
    this.#sender = new SnapshotSender(context, this.applier, standing);
    this.integrity = new Integrity(context, {
      ...{ applier: this.applier, storage, standing, sender: this.#sender, health: this.roster.health },
      disk: this.disk,
      changed: () => this.#updateService(),
    });
    this.#receiver = new SnapshotReceiver(context, storage, (arrival) =>
      this.integrity.take(arrival, () => this.#install(arrival.header, arrival.state)),
    );
  }

  get running(): boolean {
    return this.#running;
  }

  /** Resolves once the member has let go of its disk: to the error that stopped it, if one did. */
  get ended(): Promise<unknown> {
    return this.#ended.promise;
  }

  /** Replays what is known to be committed, then starts the clock. */
  start(): void {
    this.#guard(() => {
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
    this.#wake();
    return this.#guard(() => this.peers.receive(bytes));
  }

  peerGone(id: bigint): void {
    const { raft } = this.context;
    if (id !== raft.leader) return;
    mark("member: leader's address refused");
    raft.campaign("the leader's link closed and its address refuses connections");
    this.#wake();
  }

  stop(error?: unknown): Promise<unknown> {
    if (!this.#running) return this.ended;
    this.#running = false;
    this.#timer?.cancel();
    this.renewals.flush();
    this.proposals.stop();
    this.reads.fail("stopped");
    this.integrity.stop();
    this.roster.changes.stop(error instanceof HaltError && error.kind === "removed");
    this.watches.close();
    Promise.all([this.#saver.stop(), this.#receiver.stop()])
      .then(() => this.#storage.close())
      .then(
        () => this.#ended.resolve(error),
        (closing: unknown) => this.#ended.resolve(error ?? closing),
      );
    return this.ended;
  }

  /** After an error the member's memory cannot be trusted, so nothing more runs. */
  #guard<T>(step: () => T): T | undefined {
    try {
      return this.#running ? step() : undefined;
    } catch (error) {
      return void this.stop(error);
    }
  }

  get #unfit(): boolean {
    return this.integrity.quarantine.active || this.disk.catchingUp;
  }

  /** A withdrawn member still stores entries and votes, as neither depends on its state. */
  #updateService(): void {
    this.context.raft.standsAside = this.integrity.quarantine.active;
    if (this.withdrawn === this.#unfit || !this.#running) return;
    this.withdrawn = this.#unfit;
    this.#housekeeper.forget();
    this.#wake();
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

  #wake(): void {
    if (this.#awake) return;
    this.#awake = true;
    this.context.clock.soon(() => {
      this.#awake = false;
      this.#guard(() => this.#turn());
    });
  }

  #tick(): void {
    const { raft, clock } = this.context;
    this.#timer = clock.after(TICK_MS, () => this.#guard(() => this.#tick()));
    raft.tick(this.#options.random());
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
    this.#sender.tick();
    this.#receiver.tick();
    this.#trimLog();
    this.#wake();
  }

  #turn(): void {
    const { raft } = this.context;
    this.leaderWatch.update();
    this.#updateService();
    this.applier.leaseClock.setRunning(raft.leader !== NOBODY);
    this.consul.turn();
    if (raft.log.hasEntriesToApply) {
      this.applier.applySlice();
      this.watches.notify();
    }

    this.renewals.flush();
    this.proposals.flush();
    this.reads.ask();
    this.#write();
    for (const { to, message } of raft.takeMessages())
      this.#post.send(to, message.term, fromRaft(message), this.integrity.riderFor(to, message.type));
    this.reads.answer();
    this.reads.release();

    if (this.applier.state.sweep() || raft.log.hasEntriesToApply) this.#wake();
  }

  #write(): void {
    const { raft, clock, fail } = this.context;
    const write = raft.takeWrite();
    if (write === undefined) return;
    const startMs = clock.monotonicMs();
    const done = (): void => {
      this.#options.onWritten?.(clock.monotonicMs() - startMs);
      raft.writeDone();
      this.#wake();
    };
    this.#storage.write(write).then(() => this.#guard(done), fail);
  }

  #dispatch(frame: Frame): void {
    if (this.rollCall.receive(frame)) return;
    const { from, body } = frame;
    const term = toCount(frame.term);
    this.roster.health.heard(from);
    this.consul.heard(from);
    switch (body.case) {
      case "forward":
        this.#intake.accept(term, body.value.origin, body.value.proposals);
        break;
      case "readRequest":
        this.reads.questioned(from, body.value.origin, body.value.sequence);
        break;
      case "readReply":
        this.reads.answered(body.value.origin, body.value.sequence, toCount(body.value.index));
        break;
      case "snapshotChunk":
        this.#receiver.receive(from, term, body.value);
        break;
      case "snapshotAck":
        this.#sender.acknowledged(from, term, body.value);
        break;
      case "changeRequest":
        this.roster.changes.requested(from, term, body.value);
        break;
      case "changeRefusal":
        this.roster.changes.refused(term, body.value);
        break;
      default: {
        const message = toRaft(term, body);
        if (message) this.context.raft.receive(from, message);
      }
    }
    this.integrity.receive(frame);
  }

  #install(header: SnapshotHeader, state: State): boolean {
    const { raft, logger } = this.context;
    this.#wake();
    if (!this.#running || !raft.restore(header, header.configuration)) return false;
    mark("snapshot: installed");
    this.applier.replace(state, header);
    this.watches.notify();
    logger.info({ index: header.index, revision: String(state.revision) }, "caught up from a snapshot");
    return true;
  }

  /** Keeps what a live follower still needs, within a bound, or it would need one snapshot after another. */
  #trimLog(): void {
    const { raft, settings } = this.context;
    let neededAfter = raft.log.appliedIndex;
    for (const [id, { responsive, matchIndex }] of raft.leadership?.followers ?? []) {
      // In a dispute a silent member may have the right state, which a snapshot would overwrite.
      if (responsive || this.integrity.verdicts.disputed)
        neededAfter = Math.min(neededAfter, this.#sender.indexFor(id) ?? matchIndex);
    }
    raft.log.trim(raft.membership.peers.length > 0 ? settings.logKeptBytes : 0, neededAfter);
    raft.log.trim(Math.max(settings.logPinnedBytes, this.applier.state.liveBytes / 8), raft.log.appliedIndex);
  }
}
