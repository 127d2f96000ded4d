// node build/bench/transport.js [NAME...]: the CPU time that a gRPC transport takes for a call that does
// nothing, beside all that etcd takes for a put. It shows why the server does not use node:http2. Linux only.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { cleanUpOnExit } from "../harness/directory.js";
import { type ServerProcess, startCluster } from "../harness/servers.js";
import { PUT } from "../src/client/engines/etcd/methods.js";
import { h2load } from "./h2load.js";
import { cpuMs, describeMachine } from "./machine.js";
import { check, VALUE_BYTES } from "./measure.js";
import { percentile } from "./pace.js";
import { leaderOf } from "./probe.js";

const ROUNDS = 3;
const SHAPE = { connections: 8, streams: 32 };
const REQUEST = { key: Buffer.from("key"), value: randomBytes(VALUE_BYTES) };

interface Subject {
  readonly target: Pick<ServerProcess, "url" | "metadata">;
  readonly processes: readonly Pick<ServerProcess, "child">[];
  remove(): unknown;
}

const SUBJECTS = [
  { name: "node:http2", work: "nothing", count: 50_000, start: () => idleServer("node:http2") },
  { name: "tenure", work: "nothing", count: 200_000, start: () => idleServer("tenure") },
  { name: "etcd-1", work: "a put, 1 member", count: 20_000, start: () => etcd(1) },
  { name: "etcd-3", work: "a put, 3 members", count: 20_000, start: () => etcd(3) },
];

async function idleServer(transport: string): Promise<Subject> {
  const script = fileURLToPath(new URL("transport-server.js", import.meta.url));
  const child = spawn(process.execPath, [script, transport], { stdio: ["pipe", "pipe", "inherit"] });
  const url = `http://127.0.0.1:${Number(String(await once(child.stdout, "data")))}`;
  return { target: { url, metadata: {} }, processes: [{ child }], remove: () => child.stdin.end() };
}

async function etcd(members: number): Promise<Subject> {
  const cluster = await startCluster("etcd", members);
  return { target: await leaderOf(cluster), processes: cluster.members, remove: cluster.remove };
}

/** Of the children that have exited, which during a round is h2load alone. */
function childrenCpuMs(): number {
  const stat = readFileSync("/proc/self/stat", "utf8");
  const fields = stat.slice(stat.lastIndexOf(")")).split(" ");
  return 10 * (Number(fields[14]) + Number(fields[15]));
}

/** Resolves to the servers' and h2load's microseconds for each call, and calls a second. */
async function round({ target, processes }: Subject, count: number): Promise<number[]> {
  const serversMs = (): number => processes.reduce((sum, each) => sum + cpuMs(each), 0);
  const [serversBeforeMs, loadBeforeMs] = [serversMs(), childrenCpuMs()];
  const load = await h2load(target as ServerProcess, PUT, REQUEST, SHAPE, { count });
  // A refusal has no body.
  check(load.responseBytes >= 20 * count, `${count} calls returned only ${load.responseBytes} bytes`);
  const usedMs = [serversMs() - serversBeforeMs, childrenCpuMs() - loadBeforeMs];
  return [...usedMs.map((each) => (1000 * each) / count), load.perSecond];
}

const names = process.argv.slice(2);
const chosen = SUBJECTS.filter(({ name }) => names.length === 0 || names.includes(name));
check(chosen.length >= names.length, `the names are ${SUBJECTS.map(({ name }) => name).join(", ")}`);
const machine = describeMachine();
cleanUpOnExit();
console.log("| Server | Work | Servers' CPU (µs) | h2load's CPU (µs) | Calls per s |");
console.log("| --- | --- | --- | --- | --- |");
for (const { name, work, count, start } of chosen) {
  const subject = await start();
  const rounds: number[][] = [];
  try {
    for (let done = 0; done <= ROUNDS; done++) rounds.push(await round(subject, count));
  } finally {
    await subject.remove();
  }
  // The first round only warms up.
  const median = (column: number): number =>
    percentile(Float64Array.from(rounds.slice(1), (figures) => figures[column] ?? Number.NaN).sort(), 50);
  console.log(
    `| ${name} | ${work} | ${median(0).toFixed(1)} | ${median(1).toFixed(1)} | ${median(2).toFixed(0)} |`,
  );
}
console.log(["", ...machine].join("\n"));
