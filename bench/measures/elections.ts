import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { RANGE } from "../../src/client/engines/etcd/methods.js";
import { queueRange } from "../../src/client/engines/etcd/queue.js";
import type { Report } from "../candidate.js";
import { check, type Measure } from "../measure.js";
import { ask, leaderOf } from "../probe.js";

const CANDIDATE = fileURLToPath(new URL("../candidate.js", import.meta.url));
/** Longer than the default TTL, so that each tenure needs its renewals. */
const HOLD_MS = 15_000;
const QUICK = { divisor: 50, holdMs: 100 };
const ROUND_LIMIT_MS = 120_000;

export const ELECTIONS = [1000, 10_000].map(
  (count): Measure => ({
    name: `elections-${count}`,
    programs: ["tenure"],
    members: 1,
    rounds: 1,
    fresh: true,
    figures: [
      { title: `winning ${count} elections in one client`, unit: "s" },
      { title: "the client's CPU while it holds them", unit: "cores" },
      { title: "its resident memory", unit: "MB" },
      { title: "its event loop's longest hold", unit: "ms" },
      { title: "letting go of them all", unit: "s" },
    ],
    async round(cluster, quick) {
      const member = await leaderOf(cluster);
      const size = quick ? [count / QUICK.divisor, QUICK.holdMs] : [count, HOLD_MS];
      const args = [CANDIDATE, member.url, ...size.map(String)];
      const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: ROUND_LIMIT_MS });
      const report: Report = JSON.parse(stdout);
      const left = await ask(member, RANGE, { ...queueRange("shard"), countOnly: true });
      check(left.count === 0n, `${left.count} contenders outlived their client's close`);
      const { winMs, holdingCores, residentBytes, longestHoldMs, closeMs } = report;
      return [winMs / 1000, holdingCores, residentBytes / 1e6, longestHoldMs, closeMs / 1000];
    },
  }),
);
