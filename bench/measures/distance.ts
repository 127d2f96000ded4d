import { randomBytes, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ServerProcess } from "../../harness/servers.js";
import { present } from "../../src/base/assert.js";
import { messageOf } from "../../src/base/errors.js";
import { PUT, RANGE } from "../../src/client/engines/etcd/methods.js";
import { Scope } from "../../src/client/signals.js";
import { ETCD_ERRORS } from "../../src/protocol/etcd-errors.js";
import { startDistantCluster } from "../distant-cluster.js";
import { BOTH, check, type Measure, NEVER, ratioAtLeast, VALUE_BYTES } from "../measure.js";
import { ask, leadershipOf, linkTo } from "../probe.js";

const LARGE_BYTES = 100_000;
/** Those of a writer that are left out of a rate. The burst shows what a cold start costs. */
const WARM_UP_PUTS = 2;
const FULL = { restMs: 1000, durationMs: 6000 };
const QUICK = { restMs: 0, durationMs: 300 };

export const DISTANCES = [100, 300].map(
  (roundTripMs): Measure => ({
    name: `distance-${roundTripMs}`,
    programs: BOTH,
    members: 3,
    start: (program) => startDistantCluster(program === "etcd" ? "etcd-3.5" : program, roundTripMs),
    rounds: 3,
    fresh: false,
    figures: [
      { title: `${roundTripMs} ms apart, beside etcd 3.5: a burst of 32 puts of 100 KB`, unit: "ms" },
      { title: "512 writers of 256 B on a follower", unit: "per second", target: ratioAtLeast(1) },
      { title: "512 writers of 256 B on the leader", unit: "per second", target: ratioAtLeast(1) },
      { title: "32 writers of 100 KB on a follower", unit: "per second", target: ratioAtLeast(1) },
      { title: "puts refused", unit: "", target: NEVER },
      { title: "elections", unit: "", target: NEVER },
    ],
    async round({ members }, quick) {
      const { restMs, durationMs } = quick ? QUICK : FULL;
      const { leader, term } = await leadershipOf(members);
      const follower = present(
        members.find((member) => member !== leader),
        "there are followers",
      );
      const loads: Load[] = [];
      for (const work of [
        { member: follower, writers: 32, valueBytes: LARGE_BYTES, durationMs: 0 },
        { member: follower, writers: 512, valueBytes: VALUE_BYTES, durationMs },
        { member: leader, writers: 512, valueBytes: VALUE_BYTES, durationMs },
        { member: follower, writers: 32, valueBytes: LARGE_BYTES, durationMs },
      ]) {
        await sleep(restMs);
        loads.push(await write(work));
      }
      return [
        ...loads.map(({ perSecond, elapsedMs }, at) => (at === 0 ? elapsedMs : perSecond)),
        loads.reduce((sum, { refused }) => sum + refused, 0),
        (await leadershipOf(members)).term - term,
      ];
    },
  }),
);

interface Work {
  readonly member: ServerProcess;
  readonly writers: number;
  readonly valueBytes: number;
  /** Each writer goes on until this has passed. With 0, it sends one put. */
  readonly durationMs: number;
}

interface Load {
  readonly perSecond: number;
  readonly refused: number;
  readonly elapsedMs: number;
}

/** Not with h2load, which cannot tell a refusal from an answer. */
async function write({ member, writers, valueBytes, durationMs }: Work): Promise<Load> {
  const key = Buffer.from(`distance/${randomUUID()}`);
  const request = PUT.encode({ key, value: randomBytes(valueBytes) });
  const [link, scope, startMs] = [linkTo(member), new Scope(), performance.now()];
  let [done, refused] = [0, 0];
  const put = async (): Promise<number> => {
    try {
      await link.call(PUT, request, scope);
      done++;
      return 1;
    } catch (error) {
      if (messageOf(error) !== ETCD_ERRORS.tooManyRequests[1]) throw error;
      refused++;
      return 0;
    }
  };
  /** Resolves to its puts a second. */
  const writer = async (): Promise<number> => {
    for (let at = 0; durationMs > 0 && at < WARM_UP_PUTS; at++) await put();
    const sinceMs = performance.now();
    let count = 0;
    do count += await put();
    while (performance.now() - sinceMs < durationMs);
    return (1000 * count) / (performance.now() - sinceMs);
  };
  const rates = await Promise.all(Array.from({ length: writers }, writer)).finally(() => link.close());
  const elapsedMs = performance.now() - startMs;
  const [stored] = (await ask(member, RANGE, { key })).kvs;
  check(Number(stored?.version) === done, `${done} puts succeeded, and ${stored?.version} were stored`);
  return { perSecond: rates.reduce((sum, rate) => sum + rate), refused, elapsedMs };
}
