import { execFileSync } from "node:child_process";
import { TENURE } from "../../harness/servers.js";
import { PUT } from "../../src/client/engines/etcd/methods.js";
import { check, type Measure } from "../measure.js";
import { ask, leaderOf } from "../probe.js";

const LIMIT_MS = 100;

export const COMMAND: Measure = {
  name: "command",
  programs: ["tenure"],
  members: 1,
  rounds: 21,
  fresh: false,
  figures: [
    { title: "bare node, from start to exit", unit: "ms" },
    {
      title: "what a whole `tenure get` adds to that",
      unit: "ms",
      target: { text: `median under ${LIMIT_MS} ms`, met: ({ median }) => median < LIMIT_MS },
    },
  ],
  async round(cluster) {
    const member = await leaderOf(cluster);
    await ask(member, PUT, { key: Buffer.from("key"), value: Buffer.from("value") });
    const bare = timeNode(["--eval", ""]);
    const get = timeNode([TENURE, "get", "key", "--endpoints", member.url]);
    check(get.stdout === "value", `the command printed ${JSON.stringify(get.stdout)}`);
    return [bare.ms, get.ms - bare.ms];
  },
};

function timeNode(args: string[]): { ms: number; stdout: string } {
  const startMs = performance.now();
  const stdout = execFileSync(process.execPath, args, { encoding: "utf8", timeout: 30_000 });
  return { ms: performance.now() - startMs, stdout };
}
