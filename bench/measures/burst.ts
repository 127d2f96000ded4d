import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { rangeOf } from "../../src/client/engines/etcd/key-range.js";
import { RANGE } from "../../src/client/engines/etcd/methods.js";
import type { Report } from "../burster.js";
import { alwaysUnder, check, type Measure, NEVER } from "../measure.js";
import { ask, leaderOf } from "../probe.js";

const BURSTER = fileURLToPath(new URL("../burster.js", import.meta.url));
const PUTS = { full: 1_000_000, quick: 3000 };
const ROUND_LIMIT_MS = 600_000;

export const BURST: Measure = {
  name: "burst",
  programs: ["tenure"],
  members: 1,
  rounds: 1,
  fresh: true,
  figures: [
    { title: "a million puts started at once: failures", unit: "", target: NEVER },
    { title: "tenures that their client lost meanwhile", unit: "", target: NEVER },
    { title: "starting them", unit: "s" },
    { title: "carrying them out", unit: "per second" },
    { title: "the client's heap for each that waits", unit: "bytes" },
    { title: "its greatest resident memory", unit: "MB" },
    {
      title: "heap kept by a finished get with its own signal",
      unit: "bytes",
      target: alwaysUnder(100, "bytes"),
    },
  ],
  async round(cluster, quick) {
    const member = await leaderOf(cluster);
    const puts = quick ? PUTS.quick : PUTS.full;
    const args = ["--expose-gc", BURSTER, member.url, String(puts)];
    const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: ROUND_LIMIT_MS });
    const report: Report = JSON.parse(stdout);
    const { kvs } = await ask(member, RANGE, rangeOf({ key: Buffer.from("burst/"), prefix: true }));
    const stored = kvs.reduce((sum, { version }) => sum + Number(version), 0);
    check(
      stored >= puts - report.failed,
      `${puts - report.failed} puts succeeded, and ${stored} were stored`,
    );
    return [
      ...[report.failed, Number(!report.held), report.startingMs / 1000, report.perSecond],
      ...[report.heapBytesPerPut, report.peakResidentBytes / 1e6, report.keptBytesPerCall],
    ];
  },
};
