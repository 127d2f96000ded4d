import { mark } from "../../base/coverage.js";
import type { Random } from "../../base/random.js";
import { Unavailable } from "../../member/unavailable.js";
import type { Access } from "../../state/auth/access.js";
import type { TablesView } from "../../state/consul/tables.js";
import type { Need } from "../auth/authorized-call.js";
import { catchUpOrFail } from "../auth/catch-up.js";
import { Pacer } from "../pacer.js";
import { Slicer } from "../slicer.js";
import { parseUint64 } from "./body.js";
import type { Call } from "./call.js";
import { NS_PER_MS, parseGoDuration } from "./duration.js";
import type { ConsulMember } from "./member.js";
import { type Headers, Rejection, type Reply, withHeaders } from "./reply.js";
import { SharedRead, type View } from "./shared-read.js";
import { Waiters } from "./waiters.js";

const WAIT_DEFAULT_MS = 5 * 60_000;
const WAIT_MAX_MS = 10 * 60_000;
/** Up to this share is added, so that queries that began together do not end together. */
const JITTER_SHARE = 1 / 16;

/** Whether this member's own state will do. Anything else is linearizable, which meets any `max_stale`. */
export function isStale({ query }: Call): boolean {
  if (query.has("stale") && query.has("consistent"))
    throw new Rejection(400, "Cannot specify ?stale with ?consistent, conflicting semantics.");
  const bound = query.get("max_stale");
  if (bound && parseGoDuration(bound) === undefined)
    throw new Rejection(400, `Invalid max_stale value ${JSON.stringify(bound)}`);
  return query.has("stale") && !bound;
}

export function leaderHeaders(member: ConsulMember, stale: boolean): Headers {
  return {
    "X-Consul-KnownLeader": String(!stale || member.leader !== 0n),
    "X-Consul-LastContact": stale ? member.consul.lastContactMs : 0,
  };
}

/** The state as the caller may read it now, and only until the next `await`. */
export function look({ member, authorized }: Call, need: Need): [TablesView, Access | undefined] {
  if (member.withdrawn) throw new Unavailable("withdrawn");
  const { consul, auth } = member.state;
  return [consul.tables, auth.accessOf(authorized.check(need))];
}

/** Answers reads, at once or when what they show has changed. */
export class Queries {
  readonly waiters: Waiters;
  readonly #pacer: Pacer;
  readonly #slicer: Slicer;
  /** What the queries that one change woke have in common, so that each thing is worked out once. */
  readonly #shared = new Map<string, SharedRead>();

  constructor(
    private readonly member: ConsulMember,
    private readonly random: Random,
  ) {
    this.waiters = new Waiters(member);
    this.#slicer = new Slicer(member);
    this.#pacer = new Pacer(member.clock);
  }

  async answer(call: Call, view: View): Promise<Reply> {
    const { member, request } = call;
    const stale = isStale(call);
    const seen = parseUint64(call.query.get("index") || "0");
    if (seen === undefined) throw new Rejection(400, "Invalid index");
    const endMs = member.clock.monotonicMs() + this.#waitMs(call);
    if (stale) await call.authorized.catchUpFor(view.need);
    else if (seen === 0n) await member.confirmRead();
    else await catchUpOrFail(member);

    // Only the first look: queries that wake together share their work within one turn.
    for (let pause = this.#pacer.pause(); pause; pause = this.#pacer.pause()) await pause;
    for (let woken = false; ; woken = true) {
      const read = this.#readOf(call, view, woken);
      const leftMs = endMs - member.clock.monotonicMs();
      // An index that this cluster never made says nothing of what its client has missed.
      const known = seen > 0n && !member.state.history.jumps.skippedConsulIndex(Number(seen));
      const blocks = known && leftMs > 0 && !request.gone;
      const since = blocks ? Number(seen) : -1;
      const nextChange = async (): Promise<void> => this.waiters.wait(view.topic, leftMs, request);
      let change: Promise<void> | undefined;
      try {
        let shown = read.atOnce(since);
        if (shown === undefined) {
          // It listens first, so as not to miss a change that comes while it reads.
          change = blocks ? nextChange() : undefined;
          change?.catch(() => {});
          shown = await read.inSlices(since, request);
          if (shown === undefined) throw new Unavailable("timeout");
          if (look(call, view.need)[1] !== read.access) continue;
        }
        const { reply, reported } = shown;
        if (reply) return withHeaders(reply, { "X-Consul-Index": reported, ...leaderHeaders(member, stale) });
        await (change ?? nextChange());
        mark("consul: a blocking query woke");
      } finally {
        if (change) this.waiters.cancel(request);
      }
    }
  }

  #waitMs({ query }: Call): number {
    const givenNs = parseGoDuration(query.get("wait") || "0");
    if (givenNs === undefined) throw new Rejection(400, "Invalid wait time");
    const waitMs = givenNs > 0 ? Math.min(givenNs / NS_PER_MS, WAIT_MAX_MS) : WAIT_DEFAULT_MS;
    return query.has("index") ? waitMs * (1 + this.random() * JITTER_SHARE) : waitMs;
  }

  #readOf(call: Call, view: View, woken: boolean): SharedRead {
    const [tables, access] = look(call, view.need);
    if (!woken) return new SharedRead(this.member, this.#slicer, view, access);
    const name = JSON.stringify([view.name, call.pretty, access?.user]);
    const known = this.#shared.get(name);
    if (known?.holdsFor(tables, access)) return known;
    if (this.#shared.size === 0) this.member.clock.soon(() => this.#shared.clear());
    const read = new SharedRead(this.member, this.#slicer, view, access);
    this.#shared.set(name, read);
    return read;
  }
}
