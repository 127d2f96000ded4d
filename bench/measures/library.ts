// What a Node program gets: Tenure's library on Tenure, against the npm package etcd3 on etcd.
import { Etcd3 } from "etcd3";
import type { ServerProcess } from "../../harness/servers.js";
import { connect } from "../../src/client/index.js";
import { BOTH, check, type Measure, ratioAtLeast, VALUE_BYTES } from "../measure.js";
import { type Pace, paceFigures, paceOf } from "../pace.js";
import { leaderOf, revisionAt } from "../probe.js";

const IN_FLIGHT = 256;
const PUTS = { full: 50_000, quick: 1000 };
const VALUE = "v".repeat(VALUE_BYTES);

interface Library {
  put(key: string): Promise<unknown>;
  close(): unknown;
}

export const LIBRARY: Measure = {
  name: "library",
  programs: BOTH,
  members: 1,
  rounds: 5,
  fresh: false,
  figures: paceFigures(`puts from a library, ${IN_FLIGHT} in flight, 1 member`, ratioAtLeast(5)),
  async round(cluster, quick) {
    const puts = quick ? PUTS.quick : PUTS.full;
    const leader = await leaderOf(cluster);
    const library = await open(leader);
    try {
      await library.put("connected");
      const before = await revisionAt(leader);
      const figures = await paceOf(cluster.members, () => write(library, puts));
      const rise = (await revisionAt(leader)) - before;
      check(rise === puts, `${puts} puts raised the revision by ${rise}`);
      return figures;
    } finally {
      await library.close();
    }
  },
};

async function open({ program, url }: ServerProcess): Promise<Library> {
  if (program === "tenure") {
    const client = await connect(url);
    return { put: (key) => client.kv.put(key, VALUE), close: () => client.close() };
  }
  const client = new Etcd3({ hosts: url });
  return { put: (key) => client.put(key).value(VALUE).exec(), close: () => client.close() };
}

async function write(library: Library, puts: number): Promise<Pace> {
  const latenciesMs: number[] = [];
  const beganMs = performance.now();
  let sent = 0;
  const writer = async (key: string): Promise<void> => {
    while (sent++ < puts) {
      const sentMs = performance.now();
      await library.put(key);
      latenciesMs.push(performance.now() - sentMs);
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, (_, at) => writer(`library/${at}`)));
  return { perSecond: (1000 * puts) / (performance.now() - beganMs), latenciesMs };
}
