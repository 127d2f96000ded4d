import { setTimeout as sleep } from "node:timers/promises";
import { residentBytes } from "../machine.js";
import { alwaysUnder, check, type Measure, membersText, ratioAtLeast, VALUE_BYTES } from "../measure.js";
import { type Pace, paceFigures, paceOf } from "../pace.js";
import { type Connection, withConnections } from "./connection.js";
import type { Server } from "./servers.js";

const WRITERS = 64;
const CONTENDERS = 10;
const QUERIES = 10_000;
const REST_MS = 3000;

export interface ConsulMeasure extends Pick<Measure, "name" | "members" | "rounds" | "fresh" | "figures"> {
  round(leader: Server, quick: boolean, members: readonly Server[]): Promise<number[]>;
}

/** Consul stores nothing for a value that is there already, so none is sent twice. */
let serial = 0;

const writes = (members: number): ConsulMeasure => ({
  ...{ name: `writes-${members}`, members, rounds: 5, fresh: false },
  figures: paceFigures(`KV writes by ${WRITERS} clients, ${membersText(members)}`, ratioAtLeast(2)),
  round: ({ url }, quick, servers) =>
    withConnections(url, WRITERS, async (first, all) => {
      const each = quick ? 4 : 300;
      const indexNow = async (): Promise<number> => (await first.ask("GET", "kv/none?consistent")).index;
      const before = await indexNow();
      const figures = await paceOf(servers, () => write(all, each));
      const rise = (await indexNow()) - before;
      check(rise >= each * WRITERS, `${each * WRITERS} writes raised the index by ${rise}`);
      return figures;
    }),
});

async function write(all: readonly Connection[], each: number): Promise<Pace> {
  const latenciesMs: number[] = [];
  const startMs = performance.now();
  const writer = async (connection: Connection, at: number): Promise<void> => {
    for (let count = 0; count < each; count++) {
      const sentMs = performance.now();
      await connection.put(`kv/writes/${at}`, String(++serial).padEnd(VALUE_BYTES, "x"));
      latenciesMs.push(performance.now() - sentMs);
    }
  };
  await Promise.all(all.map(writer));
  return { perSecond: (1000 * latenciesMs.length) / (performance.now() - startMs), latenciesMs };
}

/** Each contender does as Consul's own client does: it watches the key, and tries to acquire it when it is free. */
const HAND_OVERS: ConsulMeasure = {
  ...{ name: "hand-over", members: 3, rounds: 5, fresh: false },
  figures: paceFigures(`lock hand-overs among ${CONTENDERS} contenders, 3 members`, ratioAtLeast(2)),
  round: ({ url }, quick, servers) =>
    withConnections(url, CONTENDERS, async (first, all) => {
      const [wanted, key] = [quick ? 20 : 2000, `kv/locks/${++serial}`];
      const sessions: string[] = [];
      while (sessions.length < CONTENDERS)
        sessions.push(JSON.parse(await first.put("session/create", '{"TTL":"1h","Checks":[]}')).ID);
      const wonMs: number[] = [];
      let last = -1;
      const contend = async (connection: Connection, at: number): Promise<void> => {
        for (let index = 0; wonMs.length <= wanted; ) {
          const seen = await connection.ask("GET", `${key}?index=${index}`);
          check(seen.index > 0, `a read got ${seen.status}: ${seen.body}`);
          index = seen.index;
          // Winning twice in a row would be no hand-over.
          if (seen.body.includes('"Session"') || last === at) continue;
          if ((await connection.put(`${key}?acquire=${sessions[at]}`)) !== "true") continue;
          if (last !== at) wonMs.push(performance.now());
          last = at;
          // It would be refused if another had been given the lock meanwhile.
          check(
            (await connection.put(`${key}?release=${sessions[at]}`)) === "true",
            "a holder could not release",
          );
        }
      };
      return paceOf(servers, async () => {
        // The others still wait then, and end with their connections.
        await Promise.race(all.map(contend));
        // A holder releases at once, so a latency runs from one win to the next.
        const latenciesMs = wonMs.slice(1).map((atMs, at) => atMs - (wonMs[at] ?? 0));
        return {
          perSecond: (1000 * latenciesMs.length) / (Math.max(...wonMs) - Math.min(...wonMs)),
          latenciesMs,
        };
      });
    }),
};

const BLOCKING: ConsulMeasure = {
  ...{ name: "blocking", members: 1, rounds: 3, fresh: true },
  figures: [
    { title: "resident memory with 10,000 blocking queries", unit: "MB", target: alwaysUnder(300, "MB") },
    { title: "to answer them all after one delete", unit: "ms" },
  ],
  round: (server, quick) =>
    withConnections(server.url, 1 + (quick ? 100 : QUERIES), async (first, [, ...others]) => {
      await first.put("kv/watched", "v");
      const { index } = await first.ask("GET", "kv/watched");
      let answered = 0;
      const queries = Promise.all(
        others.map((each) => each.ask("GET", `kv/watched?index=${index}&wait=5m`).finally(() => answered++)),
      );
      const rest = sleep(quick ? 100 : REST_MS).then(() => first.put("kv/other", "v"));
      await Promise.race([queries, rest]);
      const bytes = residentBytes(server);
      check(answered === 0, `${answered} queries did not block`);
      const startMs = performance.now();
      await first.ask("DELETE", "kv/watched");
      const stale = (await queries).filter(({ status }) => status !== 404);
      check(stale.length === 0, `${stale.length} queries did not see the delete`);
      return [bytes / 1e6, performance.now() - startMs];
    }),
};

export const MEASURES: readonly ConsulMeasure[] = [writes(1), writes(3), HAND_OVERS, BLOCKING];
