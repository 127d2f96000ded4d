import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ServerProcess } from "../../harness/servers.js";
import { PUT } from "../../src/client/engines/etcd/methods.js";
import { connect } from "../../src/client/index.js";
import { dataKey } from "../fill.js";
import { h2load, type Shape } from "../h2load.js";
import { check, type Measure, NEVER, VALUE_BYTES } from "../measure.js";
import { leadershipOf, revisionAt } from "../probe.js";

const FULL = { measureMs: 5000, floodMs: 30_000 };
const QUICK = { measureMs: 500, floodMs: 1500 };
const TTL_MS = 3000;
const RENEW_PERIOD_MS = 200;
/** What each holder keeps open on the connection that also carries its renewals. */
const HOLDER = { putsMax: 64, maxBytes: 2 * 1024 * 1024 };

interface Flood {
  readonly name: string;
  readonly valueBytes: number;
  /** Keeps a member busy, and has none shed. */
  readonly steady: Shape;
  /** Far more calls than a member lets wait. Each is sent anew as soon as it is refused. */
  readonly flooding: Shape;
}

const FLOODS: Readonly<Record<string, Flood>> = {
  "256 B": {
    name: "overload-small",
    valueBytes: VALUE_BYTES,
    steady: { connections: 8, streams: 32 },
    flooding: { connections: 16, streams: 2000 },
  },
  "256 KiB": {
    name: "overload-large",
    valueBytes: 256 * 1024,
    steady: { connections: 2, streams: 2 },
    flooding: { connections: 16, streams: 16 },
  },
};

export const OVERLOADS: Measure[] = Object.entries(FLOODS).map(([size, flood]) => ({
  name: flood.name,
  programs: ["tenure"],
  members: 3,
  rounds: 1,
  fresh: true,
  figures: [
    { title: `overload by puts of ${size}: load offered, over capacity`, unit: "times" },
    { title: `overload by puts of ${size}: puts carried out, of capacity`, unit: "%" },
    { title: `overload by puts of ${size}: elections`, unit: "", target: NEVER },
    { title: `overload by puts of ${size}: 3 s tenures lost`, unit: "", target: NEVER },
    { title: `overload by puts of ${size}: slowest renewal of a Consul session`, unit: "ms" },
  ],
  round: ({ members }, quick) => overload(members, flood, quick ? QUICK : FULL),
}));

async function overload(
  members: readonly ServerProcess[],
  { valueBytes, steady, flooding }: Flood,
  { measureMs, floodMs }: typeof FULL,
): Promise<number[]> {
  const before = await leadershipOf(members);
  const value = randomBytes(valueBytes);
  /** Through every member, so that two thirds are forwarded. Both figures are per millisecond. */
  const load = async (shape: Shape, durationMs: number): Promise<{ offered: number; done: number }> => {
    const [revision, startMs] = [await revisionAt(before.leader), performance.now()];
    const loads = await Promise.all(
      members.map((member, index) =>
        h2load(member, PUT, { key: dataKey(index), value }, shape, { durationMs }),
      ),
    );
    const done = ((await revisionAt(before.leader)) - revision) / (performance.now() - startMs);
    return { offered: loads.reduce((sum, { answered }) => sum + answered, 0) / durationMs, done };
  };
  const capacity = (await load(steady, measureMs)).done;
  check(capacity > 0, "no put was carried out");

  const holders = await Promise.all(members.map((member) => hold(member, value)));
  const flood = load(flooding, floodMs);
  const over = flood.then(
    () => true,
    () => true,
  );
  const reports = await Promise.all(holders.map((keepOn) => keepOn(over)));
  const { offered, done } = await flood;
  return [
    offered / capacity,
    (100 * done) / capacity,
    (await leadershipOf(members)).term - before.term,
    reports.filter(({ held }) => !held).length,
    Math.max(...reports.map(({ slowestMs }) => slowestMs)),
  ];
}

/** Takes a lock and a session on one member. The result keeps both, and floods too, until it is over. */
async function hold(
  { url, name }: ServerProcess,
  value: Uint8Array,
): Promise<(over: Promise<unknown>) => Promise<{ held: boolean; slowestMs: number }>> {
  const client = await connect(url);
  const lock = await client.lock(name, { ttl: TTL_MS });
  const consul = (path: string, body = ""): Promise<Response> =>
    fetch(`${url}/v1/${path}`, { method: "PUT", body });
  const { ID } = (await (await consul("session/create", '{"TTL":"10s"}')).json()) as { ID: string };
  return async (over) => {
    let [running, renewed, slowestMs] = [true, true, 0];
    void over.then(() => (running = false));
    const putAgain = async (): Promise<void> => {
      // Most are shed, as they should be.
      while (running) await client.kv.put(`own/${name}`, value).catch(() => sleep(1));
    };
    const puts = Math.min(HOLDER.putsMax, HOLDER.maxBytes / value.length);
    for (let count = 0; count < puts; count++) void putAgain();
    for (; running; await sleep(RENEW_PERIOD_MS)) {
      const startMs = performance.now();
      const response = await consul(`session/renew/${ID}`);
      await response.text();
      renewed &&= response.ok;
      slowestMs = Math.max(slowestMs, performance.now() - startMs);
    }
    const held = lock.held && renewed;
    await client.close();
    return { held, slowestMs };
  };
}
