// Asks single members. The library would choose the member and retry, and so measure itself.
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster, ServerProcess } from "../harness/servers.js";
import { dialWith } from "../src/client/engines/etcd/http2.js";
import { rangeOf } from "../src/client/engines/etcd/key-range.js";
import { Link } from "../src/client/engines/etcd/link.js";
import { type Method, RANGE, revisionOf, STATUS } from "../src/client/engines/etcd/methods.js";
import { check } from "./measure.js";

const CALL_LIMIT_MS = 30_000;
const WAIT_LIMIT_MS = 30_000;
const POLL_MS = 10;

export function linkTo({ url, certificates }: ServerProcess): Link {
  return new Link(url, dialWith(certificates)(url), () => {});
}

/** One call on a connection of its own. */
export async function ask<Request, Response>(
  member: ServerProcess,
  method: Method<Request, Response>,
  request: Request,
): Promise<Response> {
  const link = linkTo(member);
  try {
    const signal = AbortSignal.timeout(CALL_LIMIT_MS);
    return await link.call(method, method.encode(request), signal, member.metadata);
  } finally {
    link.close();
  }
}

/** Polls until `attempt` gives something. */
export async function until<T>(
  what: string,
  attempt: () => T | undefined | Promise<T | undefined>,
  limitMs = WAIT_LIMIT_MS,
): Promise<T> {
  for (const endMs = performance.now() + limitMs; ; await sleep(POLL_MS)) {
    const result = await attempt();
    if (result) return result;
    check(performance.now() < endMs, `waited ${limitMs} ms in vain for ${what}`);
  }
}

export interface Leadership {
  readonly leader: ServerProcess;
  readonly term: number;
}

/** Waits until all these members follow one of them, in one term. */
export function leadershipOf(members: readonly ServerProcess[]): Promise<Leadership> {
  return until("the members to agree on a leader", async () => {
    const statuses = await Promise.all(members.map((member) => ask(member, STATUS, {})));
    const views = new Set(statuses.map(({ leader, raftTerm }) => `${leader} ${raftTerm}`));
    const leader = members[statuses.findIndex(({ header, leader }) => header?.memberId === leader)];
    return views.size === 1 && leader ? { leader, term: Number(statuses[0]?.raftTerm) } : undefined;
  });
}

export async function leaderOf({ members }: Cluster): Promise<ServerProcess> {
  return (await leadershipOf(members)).leader;
}

export async function revisionAt(member: ServerProcess): Promise<number> {
  return Number(revisionOf(await ask(member, RANGE, { key: Uint8Array.of(0) })));
}

export function under(prefix: string): ReturnType<typeof rangeOf> {
  return rangeOf({ key: Buffer.from(prefix), prefix: true });
}
