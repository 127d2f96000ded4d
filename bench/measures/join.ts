import { setTimeout as sleep } from "node:timers/promises";
import { reserveAddress, ServerProcess } from "../../harness/servers.js";
import { checkFilled, fill } from "../fill.js";
import { residentBytes } from "../machine.js";
import { alwaysUnder, type Measure, NEVER } from "../measure.js";
import { leadershipOf } from "../probe.js";
import { Writer } from "../writer.js";

const VALUE_BYTES = 4000;
/** The rest lets the garbage and the snapshots of filling pass, which would inflate the baseline. */
const FULL = { keys: 250_000, restMs: 15_000 };
const QUICK = { keys: 500, restMs: 0 };
const PUT_INTERVAL_MS = 1;
const SAMPLE_INTERVAL_MS = 50;
const CATCH_UP_LIMIT_MS = 5 * 60_000;

export const JOIN: Measure = {
  name: "join",
  programs: ["tenure"],
  members: 3,
  rounds: 1,
  fresh: true,
  figures: [
    { title: "elections while a member joins 1 GB under writes", unit: "", target: NEVER },
    { title: "its time to catch up", unit: "s" },
    { title: "the leader's resident memory before", unit: "MB" },
    { title: "its growth at the peak", unit: "%", target: alwaysUnder(25, "%") },
    { title: "the longest write gap meanwhile", unit: "ms" },
  ],
  async round({ members }, quick) {
    const { keys, restMs } = quick ? QUICK : FULL;
    await fill((await leadershipOf(members)).leader, keys, VALUE_BYTES);
    const address = await reserveAddress("d");
    const writer = new Writer(members, PUT_INTERVAL_MS);
    let joiner: ServerProcess | undefined;
    let sampler: NodeJS.Timeout | undefined;
    try {
      await sleep(restMs);
      await writer.progress(1);
      const { leader, term } = await leadershipOf(members);
      const beforeBytes = residentBytes(leader);
      let peakBytes = beforeBytes;
      sampler = setInterval(
        () => (peakBytes = Math.max(peakBytes, residentBytes(leader))),
        SAMPLE_INTERVAL_MS,
      );

      const startMs = performance.now();
      joiner = new ServerProcess("tenure", address, ["--join", leader.url]);
      joiner.spawn();
      await joiner.healthy(CATCH_UP_LIMIT_MS);
      const catchUpS = (performance.now() - startMs) / 1000;
      await writer.progress(1);
      const growth = 100 * (peakBytes / beforeBytes - 1);
      const gapMs = writer.longestGapMs(startMs);

      await checkFilled(joiner, keys);
      await writer.checkKeptBy(joiner);
      return [(await leadershipOf(members)).term - term, catchUpS, beforeBytes / 1e6, growth, gapMs];
    } finally {
      clearInterval(sampler);
      writer.stop();
      await joiner?.remove();
    }
  },
};
