import { setImmediate as nextTurn } from "node:timers/promises";
import { type Client, connect, type Tenure } from "../../src/client/index.js";
import { BOTH, check, type Measure } from "../measure.js";
import { leaderOf } from "../probe.js";

const CLIENTS = 10;
const FULL = { contenders: 100, handOvers: 500 };
const QUICK = { contenders: 10, handOvers: 20 };
const ROUND_LIMIT_MS = 60_000;

export const HAND_OVERS: Measure = {
  name: "hand-over",
  programs: BOTH,
  members: 3,
  rounds: 5,
  fresh: false,
  figures: [{ title: `lock hand-overs among ${FULL.contenders} contenders, 3 members`, unit: "per s" }],
  async round(cluster, quick) {
    const { contenders, handOvers } = quick ? QUICK : FULL;
    const { url } = await leaderOf(cluster);
    const clients = await Promise.all(Array.from({ length: CLIENTS }, () => connect(url)));
    const wonMs: number[] = [];
    let previous: Tenure | undefined;
    // The first lap fills the queue and the last drains it, so neither is timed.
    const contend = async (client: Client): Promise<void> => {
      while (wonMs.length <= contenders + handOvers) {
        const lock = await client.lock("lock", { signal: AbortSignal.timeout(ROUND_LIMIT_MS) });
        wonMs.push(performance.now());
        if (previous) checkSuccession(previous, lock);
        previous = lock;
        await nextTurn();
        await lock.release();
      }
    };
    try {
      await Promise.all(
        clients.flatMap((client) => Array.from({ length: contenders / CLIENTS }, () => contend(client))),
      );
    } finally {
      await Promise.all(clients.map((client) => client.close()));
    }
    const timed = wonMs.slice(contenders, contenders + handOvers + 1);
    return [(1000 * handOvers) / (Math.max(...timed) - Math.min(...timed))];
  },
};

export function checkSuccession(previous: Tenure, next: Tenure): void {
  check(!previous.held, `token ${next.token} was granted while token ${previous.token} was held`);
  check(next.token > previous.token, `token ${next.token} came after token ${previous.token}`);
}
