import { create, toBinary } from "@bufbuild/protobuf";
import { present } from "../../base/assert.js";
import { mark } from "../../base/coverage.js";
import { hex } from "../../base/hex.js";
import {
  type Configuration,
  EndingSchema,
  type Identity,
  IdentitySchema,
  type MemberRecord,
} from "../../protocol/generated/configuration_pb.js";
import {
  type About,
  type Frame,
  Rejection_Kind as Kind,
  type Rejection,
} from "../../protocol/generated/peer_pb.js";
import { NOBODY } from "../../raft/message.js";
import { HEARTBEAT_TICKS, TICK_MS } from "../../raft/timing.js";
import type { Storage } from "../../storage/storage.js";
import type { Context } from "../context.js";
import { HaltError } from "../halt.js";
import { type Newcomer, placeFor, recordIn } from "../membership/edits.js";
import { checkLevel } from "../membership/level.js";
import { type Body, decodeFrame, MalformedFrame } from "./codec.js";
import { ForkDetector } from "./forks.js";
import type { Formation } from "./formation.js";
import { sameFounder } from "./founders.js";
import type { Outbox } from "./outbox.js";
import {
  copy,
  forked,
  lost,
  outdated,
  type RejectionReason,
  reasonToReject,
  removed,
  stranger,
  wiped,
} from "./rejections.js";
import { notRestored } from "./restoration.js";
import { MOVE_WAIT_MS, Runs } from "./runs.js";
import { RepeatedWarnings } from "./warnings.js";

const KEEP_DATA = "To go on with this directory's data instead, give it to `tenure snapshot restore`";

/** Takes what has been let through. */
export interface PeerHandler {
  /** Takes a frame from a member of this cluster. */
  deliver(frame: Frame): void;
  /** Asks the cluster to give a newcomer the place that was added for it. */
  claim(newcomer: Newcomer): void;
  /** A copy of a directory has led beside this cluster, and its revision may be ahead. */
  forkEnded(): void;
}

/** Between a member and the others: brings it into its cluster, then lets only that cluster's members through. */
export class Peers {
  readonly warnings: RepeatedWarnings;
  readonly #context: Context;
  readonly #formation: Formation;
  readonly #outbox: Outbox;
  readonly #storage: Storage;
  /** Moves a restored state on to the revision that its founders have agreed on. */
  readonly #beginAt: (revision: bigint) => void;
  readonly #runs: Runs;
  readonly #forks: ForkDetector;
  #storing = false;
  #formedInThisRun = false;
  #ticks = 0;

  constructor(
    context: Context,
    formation: Formation,
    outbox: Outbox,
    storage: Storage,
    beginAt: (revision: bigint) => void,
  ) {
    this.warnings = new RepeatedWarnings(context.clock, context.logger);
    this.#context = context;
    this.#formation = formation;
    this.#outbox = outbox;
    this.#storage = storage;
    this.#beginAt = beginAt;
    this.#runs = new Runs(context);
    this.#forks = new ForkDetector(context.raft);
  }

  /** Returns what to send back on the same connection: a rejection or a welcome. */
  receive(bytes: Uint8Array, handler: PeerHandler): Uint8Array | undefined {
    try {
      const frame = decodeFrame(bytes);
      const answer = this.#answer(frame, handler);
      return answer && this.#outbox.encode(frame.from, 0, answer);
    } catch (error) {
      if (!(error instanceof MalformedFrame)) throw error;
      return void this.warnings.add(`dropped a frame on the peer port: ${error.message}`);
    }
  }

  /**
   * A lone member may be a copy, and knows no peer that could say so. Before it leads, it asks its old address if it has
   * moved, and listens for a cluster that has grown since if others can reach it.
   */
  get mayBeCopy(): boolean {
    const { raft, settings } = this.#context;
    if (raft.membership.peers.length > 0 || settings.foundAfterMs === 0) return false;
    const listenMs = this.#formation.reachable ? settings.foundAfterMs : 0;
    return this.#ticks * TICK_MS < (this.#addressLeft ? MOVE_WAIT_MS : listenMs);
  }

  /** This member's record, if that has it at another address than its own. */
  get #addressLeft(): MemberRecord | undefined {
    const { raft, id, self } = this.#context;
    const record = recordIn(raft.membership.configuration, id);
    return record?.peerUrls.join() === self.peerUrls.join() ? undefined : record;
  }

  tick(): void {
    const { raft, id: self, send } = this.#context;
    const formation = this.#formation;
    this.#ticks++;
    this.#runs.tick();
    this.#forks.update();
    if (!formation.identity.formed) {
      for (const peer of formation.expected)
        if (peer.id !== self) this.#outbox.sendTo(peer, 0, formation.greeting);
      this.#found();
    } else if (raft.leader === NOBODY && this.#ticks % HEARTBEAT_TICKS === 0) {
      // Otherwise one that does not campaign could not be found at a new address, nor told of its removal.
      const hello: Body = { case: "hello", value: { formed: true } };
      for (const id of raft.membership.peers) send(id, hello);
      // A peer may have taken the address that this member left, as when two swap. Or the original is still there.
      const left = this.#addressLeft;
      if (left && (raft.membership.peers.length > 0 || this.mayBeCopy)) this.#outbox.sendTo(left, 0, hello);
    }
    for (const record of raft.membership.configuration.members) {
      if (raft.leadership?.takeLoss(record.id)) this.#dismiss(record, lost(record.name));
    }
  }

  /** Enters a cluster by a committed configuration that names this data directory. */
  welcome(cluster: bigint, configuration: Configuration): void {
    const { identity } = this.#formation;
    const record = configuration.members.find(({ incarnation }) => incarnation === identity.incarnation);
    if (record === undefined || identity.configuration || identity.restoration || this.#storing) return;
    this.#store({ ...identity, told: "", member: record.id, cluster, configuration, formed: true });
  }

  tellRemoved(record: MemberRecord): void {
    this.#outbox.sendTo(
      record,
      0,
      this.#rejection(record.incarnation, removed(record.name, this.#formation.identity.cluster)),
    );
  }

  #answer(frame: Frame, handler: PeerHandler): Body | undefined {
    const { body, about } = frame;
    const { identity, entry } = this.#formation;
    if (body.case === "rejection") return void this.#rejected(body.value, handler);
    if (body.case === "welcome") {
      return void (body.value.configuration && this.welcome(frame.cluster, body.value.configuration));
    }
    if (!identity.formed) {
      const elsewhere = entry === "found" ? this.#formation.clusterBehind(frame) : undefined;
      if (elsewhere !== undefined) this.#neverFound(elsewhere);
      const cause = entry === "found" ? this.#formation.hear(frame) : undefined;
      this.#found();
      return cause === undefined ? undefined : this.#reject(frame, { kind: Kind.MISMATCH, cause });
    }
    if (body.case === "joinRequest")
      return about && this.#joinRequested(frame, about, body.value.nonVoter, handler);

    this.#checkNotWiped(frame);
    const isSelf = frame.from === identity.member && frame.incarnation === identity.incarnation;
    if (isSelf && frame.run !== this.#context.origin && !this.#addressLeft) {
      handler.forkEnded();
      return this.#refuseCopy(frame);
    }
    if (!isSelf && frame.cluster === identity.cluster && this.#forks.isShownBy(frame))
      return this.#endFork(frame);
    const reason = reasonToReject(frame, identity, this.#context.raft.log.committedConfiguration);
    if (reason && !reason.misaddressed) return about && this.#reject(frame, reason);
    if (body.case === "runQuery" && !reason)
      this.#context.send(frame.from, { case: "runAnswer", value: body.value });
    const verdict = this.#runs.judge(frame);
    if (verdict === "copy") return this.#refuseCopy(frame);
    if (verdict === "wait") return undefined;
    this.#outbox.learn(frame);
    if (reason) return about && this.#reject(frame, reason);
    if (body.case === "runQuery" || body.case === "runAnswer") return undefined;
    handler.deliver(frame);
    if (body.case === "hello" && !body.value.formed)
      this.#context.send(frame.from, { case: "hello", value: { formed: true } });
    return undefined;
  }

  #joinRequested(frame: Frame, about: About, nonVoter: boolean, handler: PeerHandler): Body | undefined {
    const { log, leadership } = this.#context.raft;
    const configuration = log.committedConfiguration;
    const newcomer = { ...about, incarnation: frame.incarnation, featureLevel: frame.featureLevel, nonVoter };
    if (frame.incarnation === 0n) return undefined;
    const reason = outdated(frame, configuration);
    if (reason) return this.#reject(frame, reason);
    if (configuration.members.some(({ incarnation }) => incarnation === frame.incarnation)) {
      return { case: "welcome", value: { configuration } };
    }
    if (placeFor(configuration, newcomer)) return void handler.claim(newcomer);
    // Any other member may just not have heard of the addition yet.
    if (!leadership?.mayReconfigure) return undefined;
    return this.#reject(frame, stranger(about, configuration, this.#formation.identity.cluster));
  }

  /** Answers before it halts, so that the cluster's tokens pass those that it gave. */
  #endFork({ incarnation }: Frame): Body {
    mark("peers: found to be an old copy of the only voter");
    const reason = forked(this.#context.self.name);
    try {
      this.#endForGood(true, reason.cause);
    } catch (error) {
      this.#context.fail(error);
    }
    return this.#rejection(incarnation, reason);
  }

  #refuseCopy(frame: Frame): Body {
    mark("peers: refused a copy");
    const record = recordIn(this.#context.raft.membership.configuration, frame.from);
    const reason = copy(frame, record);
    // From the member's own address it is far more likely a late frame of its last run.
    if (frame.about && frame.about.peerUrls.join() !== record?.peerUrls.join())
      this.warnings.add(reason.cause);
    return this.#rejection(frame.incarnation, reason, frame.run);
  }

  #reject({ incarnation }: Frame, reason: RejectionReason): Body {
    mark("peers: turned away");
    this.warnings.add(`turned a peer away: ${reason.cause}`);
    return this.#rejection(incarnation, reason);
  }

  #dismiss({ id, incarnation }: MemberRecord, reason: RejectionReason): void {
    this.warnings.add(reason.cause);
    this.#context.send(id, this.#rejection(incarnation, reason, this.#runs.acceptedOf(id)));
  }

  #rejection(incarnation: bigint, { kind, cause }: RejectionReason, run = 0n): Body {
    const { featureLevel } = this.#context.raft.log.committedConfiguration;
    return { case: "rejection", value: { kind, cause, incarnation, featureLevel, run } };
  }

  #rejected({ kind, cause, incarnation, featureLevel, run }: Rejection, handler: PeerHandler): void {
    const { identity } = this.#formation;
    if (incarnation !== identity.incarnation || ![0n, this.#context.origin].includes(run)) return;
    // Were it only stopped, a supervisor would start it until the original happened to be down.
    if (kind === Kind.COPY) this.#endForGood(true, cause);
    if (kind === Kind.FORKED) handler.forkEnded();
    if (kind === Kind.REMOVED || kind === Kind.LOST) {
      mark(kind === Kind.LOST ? "peers: told of lost state" : "peers: told of removal");
      this.#endForGood(kind === Kind.LOST, cause);
    }
    if (kind === Kind.TOO_OLD && featureLevel > this.#context.self.featureLevel)
      throw new HaltError("too-old", cause);
    if (kind === Kind.STRANGER && !identity.configuration && !this.#storing) this.#neverFound(cause);
    this.warnings.add(`turned away by a peer: ${cause}`);
  }

  #endForGood(isLost: boolean, cause: string): never {
    const ending = create(EndingSchema, { lost: isLost, cause });
    this.#halt({ ...this.#formation.identity, ending }, new HaltError(isLost ? "lost" : "removed", cause));
  }

  /** Once the cluster has removed this member it calls no more, and the next start would hear nothing. */
  #neverFound(cause: string): never {
    mark("peers: told of a cluster while in none");
    this.#halt({ ...this.#formation.identity, told: cause }, new HaltError("rejected", cause));
  }

  /** Stopping waits for this write, which the next start obeys. */
  #halt(identity: Identity, error: HaltError): never {
    this.#storage.saveIdentity(toBinary(IdentitySchema, identity)).catch(this.#context.fail);
    throw error;
  }

  /**
   * The founders of a cluster that grew, once all wiped, found an empty one unless the others reach them in
   * time. They must not go on serving that beside them, now or after a restart.
   */
  #checkNotWiped({ cluster, from, to, about, body }: Frame): void {
    const { raft, self } = this.#context;
    const { identity } = this.#formation;
    // A member that has moved greets its own old address, whoever is there now.
    if (from === to || !sameFounder(to, identity.member)) return;
    // What is left of an earlier cluster must not end an established one. So it takes a leader, and a fresh founding.
    if (raft.membership.peers.length > 0 && !(body.case === "append" && this.#formedInThisRun)) return;
    // It was made to take the place of the caller's member.
    if (identity.restoration) return;
    const backup = body.case === "hello" ? body.value.restoration : undefined;
    if (backup && backup.sourceCluster !== identity.cluster)
      this.#endForGood(true, `${notRestored(about?.name ?? hex(from), self.name)}. ${KEEP_DATA}`);
    if (![0n, identity.cluster].includes(cluster))
      this.#endForGood(true, `${wiped(self.name, cluster)}. ${KEEP_DATA}`);
  }

  #found(): void {
    const formation = this.#formation;
    const listening =
      (formation.alone || formation.reachable) && this.#ticks * TICK_MS < this.#context.settings.foundAfterMs;
    const identity = this.#storing || listening ? undefined : formation.nextStep();
    if (identity) this.#store(identity);
  }

  #store(identity: Identity): void {
    const { raft, logger, wake, fail } = this.#context;
    this.#storing = true;
    const stored = (): void => {
      this.#storing = false;
      this.#formation.identity = identity;
      if (!identity.formed) {
        this.#found();
        return;
      }
      this.#formedInThisRun = true;
      const configuration = present(identity.configuration, "a member enters by a configuration");
      // Its release may have gone back since it stored the list of founders.
      checkLevel(this.#context.self, configuration);
      const fields = {
        cluster: hex(identity.cluster),
        id: hex(identity.member),
        members: configuration.members.length,
      };
      logger.info(fields, configuration.version === 0n ? "cluster formed" : "joined a cluster");
      if (identity.restoration) {
        const { revision, sourceCluster } = identity.restoration;
        this.#beginAt(revision);
        logger.info({ revision: String(revision), from: hex(sourceCluster) }, "began from a backup");
      }
      raft.enter(identity.member, configuration);
      raft.campaign("it has just entered the cluster");
      wake();
    };
    this.#storage.saveIdentity(toBinary(IdentitySchema, identity)).then(stored).catch(fail);
  }
}
