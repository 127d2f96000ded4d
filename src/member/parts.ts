import { randomId } from "../base/random.js";
import { Applier } from "./applier.js";
import { Availability } from "./availability.js";
import { ConsulSessions } from "./consul/sessions.js";
import type { Context } from "./context.js";
import { AuthWatermark } from "./disk/auth-watermark.js";
import { DiskScrubber } from "./disk/scrubber.js";
import { Alarms } from "./integrity/alarms.js";
import { HashChecker } from "./integrity/checker.js";
import { Evidence } from "./integrity/evidence.js";
import { Integrity } from "./integrity/integrity.js";
import { Quarantine } from "./integrity/quarantine.js";
import { Rebuilder } from "./integrity/rebuilder.js";
import { RepairSender } from "./integrity/repair-sender.js";
import { Scrubber } from "./integrity/scrubber.js";
import { IntegrityStatus } from "./integrity/status.js";
import { LeaderWatch } from "./leader-watch.js";
import { Maintenance } from "./leases/maintenance.js";
import { Renewals } from "./leases/renewals.js";
import type { Loop, Part } from "./loop.js";
import { MembershipManager } from "./membership/manager.js";
import { Outbox } from "./peers/outbox.js";
import { Peers } from "./peers/peers.js";
import { StatusPoll } from "./peers/status-poll.js";
import { RaftOutput } from "./raft-output.js";
import { Reads } from "./reads/reads.js";
import type { MemberOptions, Recovered } from "./recovery.js";
import { SnapshotInstaller } from "./snapshots/installer.js";
import { LogTrimmer } from "./snapshots/log-trim.js";
import { SnapshotReceiver } from "./snapshots/receiver.js";
import { SnapshotSaver } from "./snapshots/saver.js";
import { SnapshotSender } from "./snapshots/sender.js";
import { StatusReporter } from "./status.js";
import { EventRecorder } from "./timeline/recorder.js";
import { CurrentWatches } from "./watches/current.js";
import { Admission } from "./writes/admission/admission.js";
import { Appender } from "./writes/appender.js";
import { Proposals } from "./writes/proposals.js";
import { RevisionJump } from "./writes/revision-jump.js";

/** The parts that `Replica` and `Member` call. No part holds this. */
export interface Parts {
  readonly context: Context;
  readonly jump: RevisionJump;
  readonly appender: Appender;
  readonly proposals: Proposals;
  readonly renewals: Renewals;
  readonly reads: Reads;
  readonly applier: Applier;
  readonly watches: CurrentWatches;
  readonly peers: Peers;
  readonly membership: MembershipManager;
  readonly leaderWatch: LeaderWatch;
  readonly availability: Availability;
  readonly admission: Admission;
  readonly consul: ConsulSessions;
  readonly authWatermark: AuthWatermark;
  readonly sender: SnapshotSender;
  readonly receiver: SnapshotReceiver;
  readonly integrity: Integrity;
  readonly output: RaftOutput;
  readonly reporter: StatusReporter;
  readonly statusPoll: StatusPoll;
  /** In the order in which they tick, withdraw, resume and stop. */
  readonly lifecycle: readonly Part[];
}

/** Builds a member's parts in order. Each is given what it uses, and only what was built before it. */
export function buildParts(options: MemberOptions, recovered: Recovered, loop: Loop): Parts {
  const { clock, logger, settings, random, network, onWritten } = options;
  const { self, storage, formation, raft, state, mended, note } = recovered;
  const origin = randomId(random);
  const outbox = new Outbox({ ...self, run: origin }, formation, raft, network, clock);
  const context: Context = {
    ...{ self, origin, raft, clock, logger, settings },
    get id() {
      return formation.id;
    },
    get running() {
      return loop.running;
    },
    send: (to, body) => {
      if (loop.running) outbox.send(to, raft.term, body);
    },
    wake: () => loop.wake(),
    fail: (error) => loop.fail(error),
  };

  // Into the log, and out of it into the state.
  const jump = new RevisionJump(context);
  const appender = new Appender(raft, clock, jump);
  const proposals = new Proposals(context, appender);
  const renewals = new Renewals(context, proposals);
  const reads = new Reads(context);
  const applier = new Applier(context, proposals, state);
  const { progressIntervalMs } = settings;
  const watches = new CurrentWatches({ clock, state: () => applier.state, progressIntervalMs });
  const events = new EventRecorder(context, applier, proposals);

  // The cluster.
  const peers = new Peers(context, formation, outbox, storage, (revision) => {
    applier.state.beginAt(revision);
    watches.current.notify();
  });
  const membership = new MembershipManager(context, applier, peers, reads, events, random);
  const leaderWatch = new LeaderWatch(context, events);

  // Whether the member serves, and what depends on that.
  const disk = new DiskScrubber(context, storage, events, mended);
  const status = new IntegrityStatus(context, storage, note);
  const availability = new Availability(context, status, disk);
  const admission = new Admission(context, applier, proposals, availability, leaderWatch, peers.warnings);
  const maintenance = new Maintenance(context, applier, availability);
  const consul = new ConsulSessions(context, applier, proposals, availability);
  const authWatermark = new AuthWatermark(context, storage, formation, applier, reads, availability);

  // Snapshots, and the comparing and repair of states.
  const scrubber = new Scrubber(context);
  const evidence = new Evidence(context, applier, storage, scrubber);
  const quarantine = new Quarantine(context, applier, status, scrubber, availability, events);
  const installer = new SnapshotInstaller(context, applier, watches, status, scrubber, evidence, quarantine);
  const saver = new SnapshotSaver(context, applier, storage, status);
  const sender = new SnapshotSender(context, applier, status);
  const receiver = new SnapshotReceiver(context, storage, installer);
  const rebuilder = new Rebuilder(context, applier, storage, formation, status, scrubber, installer);
  const trimmer = new LogTrimmer(context, applier, status, sender, rebuilder);
  const checker = new HashChecker(context, applier, status, scrubber, evidence, quarantine, events);
  const alarms = new Alarms(context, applier, status, disk);
  const repairSender = new RepairSender(context, sender);
  const integrity = new Integrity(
    context,
    applier,
    availability,
    membership.health,
    status,
    scrubber,
    evidence,
    quarantine,
    rebuilder,
    checker,
    alarms,
    repairSender,
  );

  const output = new RaftOutput(context, loop, storage, outbox, integrity, onWritten);
  const reporter = new StatusReporter(
    context,
    formation,
    applier,
    proposals,
    peers.warnings,
    leaderWatch,
    disk,
    integrity,
    events,
  );
  const statusPoll = new StatusPoll(context, membership.health, reporter);

  return {
    ...{
      context,
      jump,
      appender,
      proposals,
      renewals,
      reads,
      applier,
      watches,
      peers,
      membership,
      leaderWatch,
    },
    ...{
      availability,
      admission,
      consul,
      authWatermark,
      sender,
      receiver,
      integrity,
      output,
      reporter,
      statusPoll,
    },
    lifecycle: [
      ...[output, applier.leaseClock, peers, renewals, proposals, reads, membership, events, integrity],
      ...[maintenance, consul, watches, disk, authWatermark, saver, sender, receiver, trimmer],
    ],
  };
}
