import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../harness/until.js";
import { checkFilled, fill } from "../fill.js";
import { residentBytes } from "../machine.js";
import { BOTH, type Measure, ratioAtMost, VALUE_BYTES } from "../measure.js";
import { leaderOf, revisionAt } from "../probe.js";

const KEYS = 200_000;
const QUICK_KEYS = 1000;
const REST_MS = 2000;

export const FOOTPRINT: Measure = {
  name: "footprint",
  programs: BOTH,
  members: 1,
  rounds: 3,
  fresh: true,
  figures: [
    { title: "resident memory with 200,000 keys", unit: "MB", target: ratioAtMost(1) },
    { title: "restart after kill -9 with those keys", unit: "ms", target: ratioAtMost(1) },
  ],
  async round(cluster, quick) {
    const keys = quick ? QUICK_KEYS : KEYS;
    const member = await leaderOf(cluster);
    await fill(member, keys, VALUE_BYTES);
    if (!quick) await sleep(REST_MS);
    const bytes = residentBytes(member);

    await member.kill();
    const beganMs = performance.now();
    member.spawn();
    await until(() => revisionAt(member).catch(() => undefined), { what: "a linearizable read" });
    const restartMs = performance.now() - beganMs;
    await checkFilled(member, keys);
    return [bytes / 1e6, restartMs];
  },
};
