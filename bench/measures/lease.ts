import { setTimeout as sleep } from "node:timers/promises";
import type { ServerProcess } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { GRANT, PUT, RANGE } from "../../src/client/engines/etcd/methods.js";
import { BOTH, check, type Measure } from "../measure.js";
import { ask, leadershipOf } from "../probe.js";

const KEY = Buffer.from("leased");
const FULL = { ttlS: 5, periodMs: 2000, limitS: 20 };
const QUICK = { ttlS: 2, periodMs: 1000, limitS: 3 };
const POLL_MS = 40;

export const LEASE: Measure = {
  name: "lease",
  programs: BOTH,
  members: 3,
  rounds: 3,
  fresh: true,
  figures: [
    {
      title: "life of an abandoned 5 s lease, leader killed every 2 s",
      unit: "s",
      ceiling: FULL.limitS,
      target: { text: "5 to 6.5 s", met: ({ min, max }) => min >= 5 && max <= 6.5 },
    },
  ],
  round: async ({ members }, quick) => [await abandonLease(members, quick ? QUICK : FULL)],
};

/** Kills the leader once a period, and resolves to the lease's life in seconds. */
export async function abandonLease(
  members: readonly ServerProcess[],
  { ttlS, periodMs, limitS }: typeof FULL,
): Promise<number> {
  const first = await leadershipOf(members);
  const startMs = performance.now();
  const { ID } = await ask(first.leader, GRANT, { TTL: BigInt(ttlS) });
  await ask(first.leader, PUT, { key: KEY, lease: ID });

  let over = false;
  const life = lifeOf(members, startMs, limitS).finally(() => (over = true));
  for (let dueMs = startMs + periodMs; ; dueMs += periodMs) {
    await Promise.race([life, sleep(Math.max(0, dueMs - performance.now()))]);
    if (over) break;
    const { leader, term } = await leadershipOf(members);
    await leader.kill();
    await leader.start();
    check((await leadershipOf(members)).term > term, `${leader.name} still leads in term ${term}`);
  }
  const lifeS = await life;
  check(lifeS >= ttlS, `a lease of ${ttlS} s ended after ${lifeS} s`);
  return lifeS;
}

/** Seconds until a read finds the key gone, or the limit if one sent after that still finds it. */
function lifeOf(members: readonly ServerProcess[], startMs: number, limitS: number): Promise<number> {
  const elapsedS = (): number => (performance.now() - startMs) / 1000;
  let lifeS: number | undefined;
  const read = async (member: ServerProcess): Promise<void> => {
    const sentS = elapsedS();
    const { kvs } = await ask(member, RANGE, { key: KEY });
    if (kvs.length === 0 || sentS >= limitS) lifeS ??= Math.min(elapsedS(), limitS);
  };
  return until(
    async () => {
      // No read waits for another, and one fails if its member is down or has no leader.
      for (const member of members) read(member).catch(() => {});
      await sleep(POLL_MS);
      return lifeS;
    },
    { what: "a read of the leased key" },
  );
}
