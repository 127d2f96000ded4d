import { randomId } from "../base/random.js";
import { Applier } from "./applier.js";
import { Availability } from "./availability.js";
import { ConsulKeeper } from "./consul/keeper.js";
import type { Context } from "./context.js";
import { AuthMark } from "./disk/auth-mark.js";
import { DiskCare } from "./disk/care.js";
import { Alarms } from "./integrity/alarms.js";
import { Donor } from "./integrity/donor.js";
import { Evidence } from "./integrity/evidence.js";
import { Integrity } from "./integrity/integrity.js";
import { Quarantine } from "./integrity/quarantine.js";
import { Rebuilder } from "./integrity/rebuilder.js";
import { Scrubber } from "./integrity/scrubber.js";
import { Standing } from "./integrity/standing.js";
import { Verdicts } from "./integrity/verdicts.js";
import { LeaderWatch } from "./leader-watch.js";
import { Housekeeper } from "./leases/housekeeper.js";
import { Renewals } from "./leases/renewals.js";
import type { Loop, Part } from "./loop.js";
import { Roster } from "./membership/roster.js";
import { Outlet } from "./outlet.js";
import { Peers } from "./peers/peers.js";
import { Post } from "./peers/post.js";
import { RollCall } from "./peers/roll-call.js";
import { Reads } from "./reads/reads.js";
import type { MemberOptions, Recovered } from "./recovery.js";
import { SnapshotInstaller } from "./snapshots/installer.js";
import { LogTrimmer } from "./snapshots/log-trim.js";
import { SnapshotReceiver } from "./snapshots/receiver.js";
import { SnapshotSaver } from "./snapshots/saver.js";
import { SnapshotSender } from "./snapshots/sender.js";
import { StatusReporter } from "./status.js";
import { Chronicle } from "./timeline/chronicle.js";
import { CurrentWatches } from "./watches/current.js";
import { Admission } from "./writes/admission/admission.js";
import { Intake } from "./writes/intake.js";
import { Proposals } from "./writes/proposals.js";
import { RevisionJump } from "./writes/revision-jump.js";

/** The parts that `Replica` and `Member` call. No part holds this. */
export interface Parts {
  readonly context: Context;
  readonly jump: RevisionJump;
  readonly intake: Intake;
  readonly proposals: Proposals;
  readonly renewals: Renewals;
  readonly reads: Reads;
  readonly applier: Applier;
  readonly watches: CurrentWatches;
  readonly peers: Peers;
  readonly roster: Roster;
  readonly leaderWatch: LeaderWatch;
  readonly availability: Availability;
  readonly admission: Admission;
  readonly consul: ConsulKeeper;
  readonly authMark: AuthMark;
  readonly sender: SnapshotSender;
  readonly receiver: SnapshotReceiver;
  readonly integrity: Integrity;
  readonly outlet: Outlet;
  readonly status: StatusReporter;
  readonly rollCall: RollCall;
  /** In the order in which they tick, withdraw, resume and stop. */
  readonly lifecycle: readonly Part[];
}

/** Builds a member's parts in order. Each is given what it uses, and only what was built before it. */
export function buildParts(options: MemberOptions, recovered: Recovered, loop: Loop): Parts {
  const { clock, logger, settings, random, network, onWritten } = options;
  const { self, storage, formation, raft, state, mended, note } = recovered;
  const origin = randomId(random);
  const post = new Post({ ...self, run: origin }, formation, raft, network, clock);
  const context: Context = {
    ...{ self, origin, raft, clock, logger, settings },
    get id() {
      return formation.id;
    },
    get running() {
      return loop.running;
    },
    send: (to, body) => {
      if (loop.running) post.send(to, raft.term, body);
    },
    wake: () => loop.wake(),
    fail: (error) => loop.fail(error),
  };

  // Into the log, and out of it into the state.
  const jump = new RevisionJump(context);
  const intake = new Intake(raft, clock, jump);
  const proposals = new Proposals(context, intake);
  const renewals = new Renewals(context, proposals);
  const reads = new Reads(context);
  const applier = new Applier(context, proposals, state);
  const { progressIntervalMs } = settings;
  const watches = new CurrentWatches({ clock, state: () => applier.state, progressIntervalMs });
  const chronicle = new Chronicle(context, applier, proposals);

  // The cluster.
  const peers = new Peers(context, formation, post, storage, (revision) => {
    applier.state.beginAt(revision);
    watches.current.notify();
  });
  const roster = new Roster(context, applier, peers, reads, chronicle, random);
  const leaderWatch = new LeaderWatch(context, chronicle);

  // Whether the member serves, and what depends on that.
  const disk = new DiskCare(context, storage, chronicle, mended);
  const standing = new Standing(context, storage, note);
  const availability = new Availability(context, standing, disk);
  const admission = new Admission(context, applier, proposals, availability, leaderWatch, peers.complaints);
  const housekeeper = new Housekeeper(context, applier, availability);
  const consul = new ConsulKeeper(context, applier, proposals, availability);
  const authMark = new AuthMark(context, storage, formation, applier, reads, availability);

  // Snapshots, and the comparing and repair of states.
  const scrubber = new Scrubber(context);
  const evidence = new Evidence(context, applier, storage, scrubber);
  const quarantine = new Quarantine(context, applier, standing, scrubber, availability, chronicle);
  const installer = new SnapshotInstaller(
    context,
    applier,
    watches,
    standing,
    scrubber,
    evidence,
    quarantine,
  );
  const saver = new SnapshotSaver(context, applier, storage, standing);
  const sender = new SnapshotSender(context, applier, standing);
  const receiver = new SnapshotReceiver(context, storage, installer);
  const rebuilder = new Rebuilder(context, applier, storage, formation, standing, scrubber, installer);
  const trimmer = new LogTrimmer(context, applier, standing, sender, rebuilder);
  const verdicts = new Verdicts(context, applier, standing, scrubber, evidence, quarantine, chronicle);
  const alarms = new Alarms(context, applier, standing, disk);
  const donor = new Donor(context, sender);
  const integrity = new Integrity(
    context,
    applier,
    availability,
    roster.health,
    standing,
    scrubber,
    evidence,
    quarantine,
    rebuilder,
    verdicts,
    alarms,
    donor,
  );

  const outlet = new Outlet(context, loop, storage, post, integrity, onWritten);
  const status = new StatusReporter(
    context,
    formation,
    applier,
    proposals,
    peers.complaints,
    leaderWatch,
    disk,
    integrity,
    chronicle,
  );
  const rollCall = new RollCall(context, roster.health, status);

  return {
    ...{ context, jump, intake, proposals, renewals, reads, applier, watches, peers, roster, leaderWatch },
    ...{ availability, admission, consul, authMark, sender, receiver, integrity, outlet, status, rollCall },
    lifecycle: [
      ...[outlet, applier.leaseClock, peers, renewals, proposals, reads, roster, chronicle, integrity],
      ...[housekeeper, consul, watches, disk, authMark, saver, sender, receiver, trimmer],
    ],
  };
}
