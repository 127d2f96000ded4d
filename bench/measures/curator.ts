import { setTimeout as sleep } from "node:timers/promises";
import { reservePort } from "../../harness/ports.js";
import { until } from "../../harness/until.js";
import { HEARTBEAT_MS } from "../../src/curator/agent/heartbeat-loop.js";
import { HEARTBEAT_TIMEOUT_MS } from "../../src/curator/registry/health.js";
import { CuratorProcess, Fleet } from "../fleet.js";
import { alwaysUnder, check, type Measure, NEVER } from "../measure.js";

const QUIET_MS = 60_000;
const QUICK = { nodes: 30, flags: ["--ttl", "4s"] };
const JOINING_AT_ONCE = 200;
const SCRAPE_INTERVAL_MS = 100;

const HEALTHY = 'tenure_curator_nodes{state="UP",health="HEALTHY"}';
const CPU = "process_cpu_seconds_total";
const MEMORY = "process_resident_memory_bytes";
const HEARTBEATS = "tenure_curator_heartbeats_total";

function leaderAmong(copies: readonly CuratorProcess[]): Promise<CuratorProcess> {
  return until(() => copies.find(({ wonAtMs }) => wonAtMs !== undefined), { what: "a curator to lead" });
}

/** Log lines a minute from all copies, and the leader's cores and memory. */
async function quietly(copies: CuratorProcess[], leader: CuratorProcess, nodes: number, forMs: number) {
  const linesSoFar = (): number => copies.reduce((sum, { lines }) => sum + lines.length, 0);
  const [before, lines, startMs] = [await leader.scrape(), linesSoFar(), performance.now()];
  await sleep(forMs);
  const [after, tookMs] = [await leader.scrape(), performance.now() - startMs];
  const [heard, due] = [after(HEARTBEATS) - before(HEARTBEATS), (nodes * forMs) / HEARTBEAT_MS];
  check(after(HEALTHY) === nodes && heard >= 0.9 * due - nodes, `only ${heard} of ${due} heartbeats came`);
  const cores = (1000 * (after(CPU) - before(CPU))) / tookMs;
  return { linesAMinute: (60_000 * (linesSoFar() - lines)) / tookMs, cores, bytes: after(MEMORY) };
}

function fleetOf(size: number): Measure {
  const among = `${size.toLocaleString("en-US")} nodes`;
  return {
    name: `curator-${size}`,
    programs: ["tenure"],
    members: 1,
    rounds: 1,
    fresh: true,
    figures: [
      { title: `${among} HEALTHY again after a takeover`, unit: "s", target: alwaysUnder(6, "s") },
      { title: "nodes shown as timed out", unit: "", target: NEVER },
      { title: "log lines a minute when quiet", unit: "", target: alwaysUnder(10, "lines") },
      { title: "the leader's CPU when quiet", unit: "cores", target: alwaysUnder(0.5, "cores") },
      { title: "the leader's greatest resident memory", unit: "MB", target: alwaysUnder(500, "MB") },
      { title: "the new leader's CPU time until all are HEALTHY", unit: "s" },
    ],
    async round({ endpoints }, quick) {
      const { nodes, flags } = quick ? QUICK : { nodes: size, flags: [] };
      const copies: CuratorProcess[] = [];
      for (const id of "abc") {
        copies.push(
          new CuratorProcess(id, `http://127.0.0.1:${await reservePort()}`, [
            "--endpoints",
            endpoints,
            ...flags,
          ]),
        );
      }
      const fleet = new Fleet(copies.map(({ url }) => url));
      try {
        await until(() => copies.every(({ lines }) => lines.length > 0), { what: "every curator to start" });
        const first = await leaderAmong(copies);
        while (fleet.size < nodes) {
          for (let count = Math.min(JOINING_AT_ONCE, nodes - fleet.size); count > 0; count--) fleet.add();
          await until(() => fleet.up === fleet.size, { what: "agents to be UP" });
        }
        const quiet = await quietly(copies, first, nodes, quick ? 0 : QUIET_MS);

        await first.kill();
        const next = await leaderAmong(copies.filter((copy) => copy !== first));
        const atStart = await next.scrape();
        let bytes = quiet.bytes;
        const atEnd = await until(
          async () => {
            const read = await next.scrape();
            bytes = Math.max(bytes, read(MEMORY));
            return read(HEALTHY) === nodes ? read : sleep(SCRAPE_INTERVAL_MS, undefined);
          },
          { what: "every node to be HEALTHY" },
        );
        const recoveryS = (Date.now() - Number(next.wonAtMs)) / 1000;
        const later = await quietly(copies, next, nodes, quick ? 0 : HEARTBEAT_TIMEOUT_MS + HEARTBEAT_MS);
        check(fleet.failures.length === 0, `an agent gave up: ${fleet.failures[0]}`);
        // The first time-out is logged at once, so none can go unseen.
        const timeouts = copies
          .flatMap(({ lines }) => lines)
          .filter(({ kind }) => kind === "heartbeat-timeout");
        return [
          recoveryS,
          timeouts.reduce((sum, { count = 1 }) => sum + count, 0),
          quiet.linesAMinute,
          Math.max(quiet.cores, later.cores),
          Math.max(bytes, later.bytes) / 1e6,
          atEnd(CPU) - atStart(CPU),
        ];
      } finally {
        fleet.stop();
        await Promise.all(copies.map((copy) => copy.kill()));
      }
    },
  };
}

export const FLEETS = [fleetOf(1000), fleetOf(10_000)];
