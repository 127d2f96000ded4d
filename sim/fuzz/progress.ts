import { REQUEST_TIMEOUT_MS } from "../../src/member/settings.js";
import { TRANSFER_IDLE_MAX_MS } from "../../src/member/snapshots/sender.js";
import { ELECTION_MAX_TICKS, TICK_MS } from "../../src/raft/timing.js";
import { quarantined } from "../check/divergence.js";
import { describeChange } from "../check/history.js";
import { seconds } from "../timeline.js";
import type { World } from "../world.js";
import { ARBITER_ROUND_MS, arbitrate } from "./arbiter.js";
import { type Caretaker, ROUND_MS } from "./caretaker.js";
import { SCRUB_INTERVAL_MAX_MS } from "./cluster.js";
import { SYNC_MAX_MS } from "./faults/disks.js";
import { STRAGGLE_MAX_MS } from "./faults/network.js";
import { RESTART_MS } from "./storm.js";
import { CLEANUP_MAX_MS, fencedWrites, TTL_MAX_MS } from "./workload/elections.js";
import { REQUEST_TIMEOUT_MAX_MS, type Workload } from "./workload/workload.js";

const POLL_MS = 100;
const ELECTION_MS = ELECTION_MAX_TICKS * TICK_MS;
/** What the faults left in flight has landed, and whatever they stopped has been started. */
const AFTERMATH_MS = Math.max(STRAGGLE_MAX_MS, SYNC_MAX_MS) + RESTART_MS;

/** Says what is still wrong, if anything. */
type Complaint = () => string | undefined;

/**
 * Once the faults have stopped, each thing must work again within a bound that comes from the timeouts
 * that can stand in its way. Each bound runs from when the one before was met.
 */
export async function checkProgress(world: World, workload: Workload, caretaker: Caretaker): Promise<void> {
  const { ledger, time } = world;
  const { records } = workload;
  const calmIndex = ledger.lastIndex;
  const startMs = time.nowMs;

  // One timeout for a leader to notice that it is alone, one for the others, and two for split votes.
  await within(world, AFTERMATH_MS + 4 * ELECTION_MS, () => {
    if (time.nowMs < startMs + AFTERMATH_MS) return "the faults' aftermath is not over";
    return commits(world, calmIndex) || owesSnapshot(world) ? undefined : "nobody leads";
  });

  // The quorum may need a member whose snapshot the faults broke off. That is sent again after a time-out.
  await within(world, TRANSFER_IDLE_MAX_MS + 2 * ELECTION_MS, () =>
    commits(world, calmIndex) ? undefined : "the leader commits nothing",
  );

  // A wrong state is found and a right one vouched for, each by a scrub. The operator may have to choose, and a
  // transfer that the faults broke off may have to time out before each.
  arbitrate(world);
  const stepMs = TRANSFER_IDLE_MAX_MS + SCRUB_INTERVAL_MAX_MS + ARBITER_ROUND_MS + 2 * ELECTION_MS;
  await within(world, 2 * stepMs, () =>
    world.divergence.hopeless ? undefined : world.divergence.unrepaired,
  );

  // A machine learns that it is out, its record is removed and it joins again; each may meet a time-out first.
  await within(
    world,
    3 * (REQUEST_TIMEOUT_MS + RESTART_MS + ROUND_MS) + 2 * ELECTION_MS,
    () => caretaker.unsettled,
  );

  const led = { atMs: time.nowMs, index: ledger.lastIndex, changes: ledger.changes.length };
  await within(world, TRANSFER_IDLE_MAX_MS + 2 * ELECTION_MS, () => behind(world, led.index));
  const term = world.currentLeader?.member.term;

  // Every member's answers are now withheld from the clients.
  if (world.divergence.hopeless) return;

  // A request that was lost must time out before the next is sent.
  await within(world, 2 * REQUEST_TIMEOUT_MAX_MS, () => {
    const waiting = world.clients.find(
      (host) => host.alive && (records.servedAtMs.get(host) ?? 0) < led.atMs,
    );
    return waiting && `${waiting.name} has had no answer`;
  });

  // A dead holder's lease runs out, after a last renewal that was long in a member's queue.
  await within(world, REQUEST_TIMEOUT_MS + TTL_MAX_MS + CLEANUP_MAX_MS, () => {
    const written = fencedWrites(ledger.changes.slice(led.changes));
    const vacant = workload.names.find((name) => !written.some((write) => write.name === name));
    return vacant && `no tenure of ${vacant} has written`;
  });

  workload.stopWriting();
  const { revision } = ledger.state;
  const stoppedIndex = ledger.lastIndex;
  await within(
    world,
    REQUEST_TIMEOUT_MAX_MS,
    () => behind(world, stoppedIndex) ?? silentWatch(world, workload, revision),
  );
  if (world.currentLeader?.member.term !== term)
    world.fail("progress", "the leader changed with no fault to cause it");
}

function commits({ currentLeader }: World, index: number): boolean {
  const raft = currentLeader?.member.raft;
  return raft?.leadership?.committedInTerm === true && raft.log.commitIndex >= index;
}

function owesSnapshot({ currentLeader }: World): boolean {
  const followers = currentLeader?.member.raft.leadership?.followers.values() ?? [];
  return [...followers].some(({ flow }) => flow === "snapshot");
}

function behind({ machines }: World, index: number): string | undefined {
  const late = machines.find(({ run }) => (run?.member.raft.log.appliedIndex ?? 0) < index);
  return late && `${late.name} has not applied entry ${index}`;
}

function silentWatch({ ledger }: World, { records }: Workload, revision: bigint): string | undefined {
  for (const [host, { prefix, fromRevision, events }] of records.watching) {
    const seen = events.at(-1)?.revision ?? fromRevision - 1n;
    const due = ledger.changes.findLast(
      (change) => change.revision <= revision && change.key.startsWith(prefix),
    );
    const alive = "alive" in host ? host.alive : host.run !== undefined;
    if (alive && due && due.revision > seen)
      return `${host.name}'s watch has not seen ${describeChange(due)}`;
  }
  return undefined;
}

/** With no right state left, a quarantine or a dispute is never settled, and the others may need that member. */
function stuck({ divergence, machines }: World): boolean {
  return divergence.hopeless && machines.some(({ run }) => run && (quarantined(run) || run.member.inDoubt));
}

async function within(world: World, boundMs: number, complaint: Complaint): Promise<void> {
  // The bounds are in the time of the processes, whose clocks may be slow.
  const limitMs = boundMs / Math.min(1, world.slowestClockRate);
  const endMs = world.time.nowMs + limitMs;
  for (let wrong = complaint(); wrong !== undefined && !stuck(world); wrong = complaint()) {
    if (world.time.nowMs >= endMs)
      world.fail("progress", `${wrong}, after ${seconds(limitMs)} without a fault`);
    await world.time.advance(POLL_MS);
  }
}
