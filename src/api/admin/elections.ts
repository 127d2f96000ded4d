import { Layout } from "../../protocol/generated/timeline_pb.js";
import type { ElectionReport, ElectionsReport, LiveContenderReport } from "../../protocol/timeline.js";
import { type Access, ALL_KEYS } from "../../state/auth/access.js";
import type { Text } from "../../state/text.js";
import { decoded, encoded } from "../../state/text.js";
import { type Claim, keyOf, type LockName, spanOf, type Tenure } from "../../state/timeline/tenure.js";
import type { TimelineView } from "../../state/view.js";
import type { TimingMember } from "./member.js";
import { apiOf, contenderReport } from "./tenure-reports.js";

const ELECTIONS_MAX = 200;
/** In one page, over all of its queues. */
const WAITERS_MAX = 2000;

export interface ElectionsQuery {
  readonly prefix?: string | undefined;
  /** The `next` of the page before. */
  readonly from?: string | undefined;
  readonly limit?: number | undefined;
  /** How many of each name's waiters to list. */
  readonly waiters?: number | undefined;
}

/** A page of the names that are held, as this member has them now. `access` is undefined while auth is off. */
export function electionsReport(
  member: TimingMember,
  access: Access | undefined,
  { prefix = "", from = "", limit = 50, waiters = 5 }: ElectionsQuery = {},
): ElectionsReport {
  const { timeline } = member.state;
  const [start, resumed] = [encoded(prefix), Buffer.from(from, "base64url").toString("latin1")];
  const page: Tenure[] = [];
  let next: string | null = null;
  for (const tenure of readable(timeline, access, resumed.startsWith(start) ? resumed : start)) {
    if (!tenure.name.startsWith(start)) break;
    // A name may be held on both APIs, and a page does not end between them.
    if (page.length >= Math.max(1, Math.min(limit, ELECTIONS_MAX)) && tenure.name !== page.at(-1)?.name) {
      next = Buffer.from(tenure.name, "latin1").toString("base64url");
      break;
    }
    page.push(tenure);
  }
  const waitersEach = Math.min(waiters, Math.floor(WAITERS_MAX / page.length));
  return {
    nowMs: member.clock.wallMs(),
    elections: page.map((tenure) => electionReport(member, tenure, waitersEach)),
    total: !access || access.may("read", ALL_KEYS) ? timeline.heldCount : null,
    next,
  };
}

/** In order of name. It leaps over what may not be read, so its cost does not depend on how much that is. */
function* readable(timeline: TimelineView, access: Access | undefined, from: Text): Generator<Tenure> {
  for (let next: Text | undefined = from; next !== undefined; ) {
    const held = timeline.heldFrom(next);
    next = undefined;
    for (const tenure of held) {
      if (!access || access.may("read", spanOf(tenure))) {
        yield tenure;
        continue;
      }
      const key = access.readableFrom(tenure.name)?.start;
      if (key === undefined) return;
      // Its keys begin with its name, so this name may still be readable on the other API.
      if (key.startsWith(tenure.name)) continue;
      next = leastPrefixAbove(key, tenure.name);
      break;
    }
  }
}

function leastPrefixAbove(key: Text, name: Text): Text {
  let shared = 0;
  while (key[shared] === name[shared]) shared++;
  return key.slice(0, shared + 1);
}

function electionReport(member: TimingMember, tenure: Tenure, waitersMax: number): ElectionReport {
  const { timeline, consul } = member.state;
  const { name } = tenure;
  const queued = tenure.layout === Layout.QUEUE;
  const queue: LiveContenderReport[] = [];
  let waiter = queued ? timeline.queues.next(name, tenure) : undefined;
  for (; waiter && queue.length < waitersMax; waiter = timeline.queues.next(name, waiter))
    queue.push(liveReport(member, tenure, waiter));
  // The holder may have proclaimed another value since it won.
  const { value } = (queued ? timeline.queues.next(name) : consul.tables.pairs.get(keyOf(tenure))) ?? tenure;
  return {
    name: decoded(name),
    api: apiOf(tenure),
    beganMs: tenure.beganMs || null,
    holder: liveReport(member, tenure, { ...tenure, value }),
    waiting: queued ? timeline.queues.lengthOf(name) - 1 : 0,
    queue,
  };
}

function liveReport(member: TimingMember, lock: LockName, claim: Claim): LiveContenderReport {
  const [ttlMs, remainingMs] =
    lock.layout === Layout.QUEUE ? timesOfLease(member, claim.owner) : timesOfSession(member, claim.owner);
  return {
    ...contenderReport(lock, claim),
    ttlMs: ttlMs ?? null,
    remainingMs: remainingMs === undefined ? null : Math.round(remainingMs),
  };
}

type Times = [ttlMs: number | undefined, remainingMs: number | undefined];

function timesOfLease(member: TimingMember, hex: string): Times {
  const id = hex.startsWith("-") ? -BigInt(`0x${hex.slice(1)}`) : BigInt(`0x${hex}`);
  const lease = member.state.lease(id);
  return [lease && lease.ttlSeconds * 1000, member.leaseRemainingMs(id)];
}

function timesOfSession(member: TimingMember, id: string): Times {
  return [member.state.consul.tables.timers.get(id)?.durationMs, member.consul.remainingMs(id)];
}
