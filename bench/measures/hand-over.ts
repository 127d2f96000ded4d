import { setImmediate as nextTurn } from "node:timers/promises";
import { type Client, connect, type Tenure } from "../../src/client/index.js";
import { BOTH, check, type Measure, ratioAtLeast } from "../measure.js";
import { type Pace, paceFigures, paceOf } from "../pace.js";
import { leaderOf } from "../probe.js";

const CLIENTS = 10;
/** Node takes a few thousand to finish compiling this path. */
const FULL = { contenders: 100, handOvers: 2000 };
const QUICK = { contenders: 10, handOvers: 20 };
const ROUND_LIMIT_MS = 60_000;

export const HAND_OVERS: Measure = {
  name: "hand-over",
  programs: BOTH,
  members: 3,
  rounds: 5,
  fresh: false,
  figures: paceFigures(`lock hand-overs among ${FULL.contenders} contenders, 3 members`, ratioAtLeast(2)),
  async round(cluster, quick) {
    const { url } = await leaderOf(cluster);
    const clients = await Promise.all(Array.from({ length: CLIENTS }, () => connect(url)));
    try {
      return await paceOf(cluster.members, () => handOver(clients, quick ? QUICK : FULL));
    } finally {
      await Promise.all(clients.map((client) => client.close()));
    }
  },
};

/** A latency runs from a release to the next win. */
async function handOver(clients: readonly Client[], { contenders, handOvers }: typeof FULL): Promise<Pace> {
  const signal = AbortSignal.timeout(ROUND_LIMIT_MS);
  const wonMs: number[] = [];
  const latenciesMs: number[] = [];
  let previous: Tenure | undefined;
  let releasedMs = performance.now();
  const contend = async (client: Client): Promise<void> => {
    while (wonMs.length <= contenders + handOvers) {
      const lock = await client.lock("lock", { signal });
      wonMs.push(performance.now());
      latenciesMs.push(performance.now() - releasedMs);
      if (previous) checkSuccession(previous, lock);
      previous = lock;
      await nextTurn();
      releasedMs = performance.now();
      await lock.release();
    }
  };
  await Promise.all(
    clients.flatMap((client) => Array.from({ length: contenders / CLIENTS }, () => contend(client))),
  );
  // The first lap fills the queue and the last drains it, so neither counts for the rate.
  const timed = wonMs.slice(contenders, contenders + handOvers + 1);
  return { perSecond: (1000 * handOvers) / (Math.max(...timed) - Math.min(...timed)), latenciesMs };
}

export function checkSuccession(previous: Tenure, next: Tenure): void {
  check(!previous.held, `token ${next.token} was granted while token ${previous.token} was held`);
  check(next.token > previous.token, `token ${next.token} came after token ${previous.token}`);
}
