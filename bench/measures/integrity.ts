import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Profiler } from "node:inspector";
import { join } from "node:path";
import { flipInMemory } from "../../harness/memory.js";
import type { ServerProcess } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { PUT, RANGE } from "../../src/client/engines/etcd/methods.js";
import { type IntegrityReport, STATUS_PATH, type StatusReport } from "../../src/protocol/admin.js";
import { dataKey, fill } from "../fill.js";
import { h2load } from "../h2load.js";
import { alwaysUnder, check, type Measure, VALUE_BYTES } from "../measure.js";
import { ask, leadershipOf } from "../probe.js";

/** Just long enough to take in one scrub at the default interval. */
const FULL = { keys: 100_000, durationMs: 310_000 };
const QUICK = { keys: 200, durationMs: 2000 };
const SHAPE = { connections: 8, streams: 32 };
const OFTEN = ["--scrub-interval", "1s"];
const PROFILE = "profile.json";

/** The code of the digest, the scrub, their comparison and the re-reading of files. */
const CHECKING = /\/(state\/(digest|scrub)\.js|member\/(integrity|disk)\/|storage\/(scrub|upkeep)\.js)/;

export const CHECKS: Measure = {
  name: "checks",
  programs: ["tenure"],
  members: 3,
  rounds: 1,
  fresh: true,
  figures: [
    {
      title: "share of the checks in the CPU profile of a member under writes",
      unit: "%",
      target: alwaysUnder(5, "%"),
    },
  ],
  async round({ members }, quick) {
    const { keys, durationMs } = quick ? QUICK : FULL;
    await fill((await leadershipOf(members)).leader, keys, VALUE_BYTES);
    await restart(members, ({ command, directory }) => {
      command.splice(1, 0, "--cpu-prof", `--cpu-prof-dir=${directory.path}`, `--cpu-prof-name=${PROFILE}`);
      if (quick) command.push(...OFTEN);
    });
    const { leader } = await leadershipOf(members);
    await h2load(leader, PUT, { key: dataKey(0), value: randomBytes(VALUE_BYTES) }, SHAPE, { durationMs });
    await scrubbed(members);
    await Promise.all(members.map((member) => member.kill("SIGTERM")));
    const shares = members.map(({ directory }) =>
      shareOfChecks(JSON.parse(readFileSync(join(directory.path, PROFILE), "utf8"))),
    );
    check(Math.min(...shares) > 0, "a profile shows no check at all");
    return [100 * Math.max(...shares)];
  },
};

export const REPAIR: Measure = {
  name: "repair",
  programs: ["tenure"],
  members: 3,
  rounds: 3,
  fresh: true,
  figures: [
    {
      title: "a changed byte in the leader's memory, until it is repaired",
      unit: "s",
      target: alwaysUnder(10, "s"),
    },
  ],
  async round({ members }, quick) {
    await restart(members, ({ command }) => command.push(...OFTEN));
    const { leader: writer } = await leadershipOf(members);
    const [key, value] = [Buffer.from("victim"), randomBytes(VALUE_BYTES / 2).toString("hex")];
    await fill(writer, (quick ? QUICK : FULL).keys, VALUE_BYTES);
    await ask(writer, PUT, { key, value: Buffer.from(value) });
    const read = async (member: ServerProcess): Promise<string> =>
      `${Buffer.from((await ask(member, RANGE, { key })).kvs[0]?.value ?? [])}`;
    await Promise.all(members.map(read));
    await scrubbed(members);

    const { leader } = await leadershipOf(members);
    check((await flipInMemory(leader, value)) > 0, "the value was not found in the leader's memory");
    const startMs = performance.now();
    await until(async () => (await integrityOf(leader)).repairs > 0, { what: "the repair" });
    check((await read(leader)) === value, "the repaired member has a wrong value");
    return [(performance.now() - startMs) / 1000];
  },
};

/** Of the samples in which the process was not idle. One counts if any caller on its stack is a check's. */
export function shareOfChecks({ nodes }: Pick<Profiler.Profile, "nodes">): number {
  const checking = new Set<number>();
  let [busy, spent] = [0, 0];
  // A caller is listed before what it calls.
  for (const { id, callFrame, children = [], hitCount = 0 } of nodes) {
    if (callFrame.functionName !== "(idle)") busy += hitCount;
    if (!checking.has(id) && !CHECKING.test(callFrame.url) && callFrame.functionName !== "#chain") continue;
    spent += hitCount;
    for (const child of children) checking.add(child);
  }
  return spent / busy;
}

async function restart(
  members: readonly ServerProcess[],
  change: (member: ServerProcess) => void,
): Promise<void> {
  await Promise.all(members.map((member) => member.kill("SIGTERM")));
  members.forEach(change);
  await Promise.all(members.map((member) => member.start()));
}

async function integrityOf({ url }: ServerProcess): Promise<IntegrityReport> {
  return ((await (await fetch(url + STATUS_PATH)).json()) as StatusReport).integrity;
}

function scrubbed(members: readonly ServerProcess[]): Promise<boolean> {
  return until(
    async () =>
      (await Promise.all(members.map(integrityOf))).every(({ scrub }) => scrub?.result === "agreed"),
    { what: "a scrub to agree on every member" },
  );
}
