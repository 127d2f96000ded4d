// Notes who leads, and what each process uses.
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "./cluster.js";
import type { Usage } from "./journal.js";
import type { Judge } from "./judge/judge.js";
import type { Surroundings } from "./member.js";
import { diskBytes, residentBytes } from "./proc.js";

const SPACING_MS = 1000;
const SAMPLES_MAX = 3600;
/** The run's own process, among the members and clients. */
export const RUN_NAME = "run";

export async function keepSampling(
  surroundings: Surroundings,
  cluster: Cluster,
  judge: Judge,
): Promise<never> {
  const { journal, network, options } = surroundings;
  const every = Math.ceil(options.durationMs / SPACING_MS / SAMPLES_MAX);
  for (let count = 0; ; count++) {
    for (const member of cluster.members) member.drain();
    if (count % every === 0) {
      const usage: Record<string, Usage> = {};
      for (const [name, pid] of [...network.pids, [RUN_NAME, process.pid] as const]) {
        const memoryBytes = residentBytes(pid);
        const directory = cluster.members.find((member) => member.name === name)?.server.directory.path;
        if (memoryBytes)
          usage[name] = { pid, memoryBytes, ...(directory && { diskBytes: diskBytes(directory) }) };
      }
      journal.samples.push({ atMs: journal.nowMs, answered: judge.answered, usage });
    }
    await Promise.all([noteLeader(surroundings, cluster), sleep(SPACING_MS)]);
  }
}

async function noteLeader({ journal }: Surroundings, cluster: Cluster): Promise<void> {
  const fromMs = journal.nowMs;
  const leader = await cluster.leader();
  if (leader === undefined) return;
  const { name } = leader.member;
  const text = `${name} leads in term ${leader.term}`;
  const untilMs = fromMs + SPACING_MS;
  const last = journal.leaders.at(-1);
  if (last?.text === text) last.untilMs = untilMs;
  else journal.leaders.push({ lane: name, kind: "leader", text, fromMs, untilMs });
}
