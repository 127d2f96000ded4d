import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { makeDirectory } from "../../harness/directory.js";
import { reserveAddress, ServerProcess, TENURE } from "../../harness/servers.js";
import { checkFilled, fill } from "../fill.js";
import { residentBytes } from "../machine.js";
import { check, type Measure } from "../measure.js";
import { leadershipOf } from "../probe.js";
import { Writer } from "../writer.js";

const VALUE_BYTES = 4000;
/** The rest lets the garbage and the snapshots of filling pass, which would inflate the baseline. */
const FULL = { keys: 250_000, restMs: 15_000 };
const QUICK = { keys: 500, restMs: 0 };
const PUT_INTERVAL_MS = 1;
const SAMPLE_INTERVAL_MS = 50;
const START_LIMIT_MS = 5 * 60_000;
/** Has a command print its own peak of resident memory, in KiB, as its last line. */
const REPORT_PEAK = "data:text/javascript,process.on('exit',()=>console.log(process.resourceUsage().maxRSS))";

export const BACKUP: Measure = {
  name: "backup",
  programs: ["tenure"],
  members: 1,
  rounds: 1,
  fresh: true,
  figures: [
    { title: "saving 1 GB under writes", unit: "s" },
    { title: "the peak memory of the save", unit: "MB" },
    { title: "the member's growth at the peak", unit: "%" },
    { title: "the longest write gap meanwhile", unit: "ms" },
    { title: "restoring it", unit: "s" },
    { title: "the peak memory of the restore", unit: "MB" },
  ],
  async round({ members }, quick) {
    const { keys, restMs } = quick ? QUICK : FULL;
    const { leader } = await leadershipOf(members);
    await fill(leader, keys, VALUE_BYTES);
    const directory = makeDirectory();
    const file = join(directory.path, "backup");
    const restored = new ServerProcess("tenure", await reserveAddress("restored"), []);
    const writer = new Writer(members, PUT_INTERVAL_MS);
    let sampler: NodeJS.Timeout | undefined;
    try {
      await sleep(restMs);
      await writer.progress(1);
      const samples = [residentBytes(leader)];
      sampler = setInterval(() => samples.push(residentBytes(leader)), SAMPLE_INTERVAL_MS);
      const startMs = performance.now();
      const saving = await snapshot("save", file, "--endpoints", leader.url);
      await writer.progress(1);
      const meanwhile = [100 * (Math.max(...samples) / (samples[0] ?? 0) - 1), writer.longestGapMs(startMs)];
      writer.stop();

      const restoring = await snapshot("restore", file, "--data-dir", restored.directory.path);
      restored.spawn();
      await restored.healthy(START_LIMIT_MS);
      await checkFilled(restored, keys);
      return [...saving, ...meanwhile, ...restoring];
    } finally {
      clearInterval(sampler);
      writer.stop();
      directory.remove();
      await (restored.child ? restored.remove() : restored.directory.remove());
    }
  },
};

/** Resolves to the command's seconds and megabytes. */
async function snapshot(...args: string[]): Promise<number[]> {
  const startMs = performance.now();
  const child = spawn(process.execPath, ["--import", REPORT_PEAK, TENURE, "snapshot", ...args]);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) child[name].on("data", (text) => (output[name] += text));
  const [code] = await once(child, "close");
  check(code === 0, output.stderr);
  const peakKibibytes = Number(output.stdout.trim().split("\n").at(-1));
  return [(performance.now() - startMs) / 1000, (peakKibibytes * 1024) / 1e6];
}
