// Asks single members. The library would choose the member and retry, and so measure itself.

import type { Cluster, ServerProcess } from "../harness/servers.js";
import { until } from "../harness/until.js";
import { dialWith } from "../src/client/engines/etcd/http2.js";
import { rangeOf } from "../src/client/engines/etcd/key-range.js";
import { Link } from "../src/client/engines/etcd/link.js";
import { type Method, RANGE, revisionOf, STATUS } from "../src/client/engines/etcd/methods.js";

const CALL_LIMIT_MS = 30_000;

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

export interface Leadership {
  readonly leader: ServerProcess;
  readonly term: number;
}

/** Waits until all these members follow one of them, in one term. */
export function leadershipOf(members: readonly ServerProcess[]): Promise<Leadership> {
  return until(
    async () => {
      const statuses = await Promise.all(members.map((member) => ask(member, STATUS, {})));
      const views = new Set(statuses.map(({ leader, raftTerm }) => `${leader} ${raftTerm}`));
      const leader = members[statuses.findIndex(({ header, leader }) => header?.memberId === leader)];
      return views.size === 1 && leader ? { leader, term: Number(statuses[0]?.raftTerm) } : undefined;
    },
    { what: "the members to agree on a leader" },
  );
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
