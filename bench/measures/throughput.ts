import { randomBytes } from "node:crypto";
import type { ServerProcess } from "../../harness/servers.js";
import { PUT, RANGE } from "../../src/client/engines/etcd/methods.js";
import { frame } from "../../src/net/grpc.js";
import { h2load, type Shape } from "../h2load.js";
import { BOTH, check, type Measure, membersText, ratioAtLeast, VALUE_BYTES } from "../measure.js";
import { type Pace, paceFigures, paceOf } from "../pace.js";
import { ask, leaderOf, revisionAt } from "../probe.js";

const KEY = Buffer.from("key");
export const QUICK_DIVISOR = 125;

export interface Work {
  readonly name: string;
  readonly title: string;
  readonly count: number;
  send(leader: ServerProcess, count: number): Promise<Pace>;
}

const CROWD: Shape = { connections: 8, streams: 32 };
const ALONE: Shape = { connections: 1, streams: 1 };

export const PUTS: Work = { name: "puts", title: "durable puts", count: 50_000, send: puts(CROWD) };
export const GETS: Work = { name: "gets", title: "linearizable gets", count: 50_000, send: gets };
const SERIAL: Work = { name: "serial", title: "puts one at a time", count: 5000, send: puts(ALONE) };

export const THROUGHPUTS = [
  throughput(PUTS, 1, 1),
  throughput(PUTS, 3, 2),
  throughput(GETS, 1, 1),
  throughput(GETS, 3, 1),
  throughput(SERIAL, 1, 1),
  throughput(SERIAL, 3, 1),
];

function throughput({ name, title, count, send }: Work, members: number, ratio: number): Measure {
  return {
    name: `${name}-${members}`,
    programs: BOTH,
    members,
    rounds: 5,
    fresh: false,
    figures: paceFigures(`${title}, ${membersText(members)}`, ratioAtLeast(ratio)),
    async round(cluster, quick) {
      const leader = await leaderOf(cluster);
      return paceOf(cluster.members, () => send(leader, quick ? count / QUICK_DIVISOR : count));
    },
  };
}

function puts(shape: Shape): Work["send"] {
  return async (leader, count) => {
    const before = await revisionAt(leader);
    const load = await h2load(leader, PUT, { key: KEY, value: randomBytes(VALUE_BYTES) }, shape, { count });
    const rise = (await revisionAt(leader)) - before;
    check(rise === count, `${count} puts raised the revision by ${rise}`);
    return load;
  };
}

async function gets(leader: ServerProcess, count: number): Promise<Pace> {
  return getsLike(await sampleGet(leader), leader, count);
}

/** Puts the key, and resolves to the response to a get of it. */
export async function sampleGet(leader: ServerProcess): Promise<Uint8Array> {
  const value = randomBytes(VALUE_BYTES);
  await ask(leader, PUT, { key: KEY, value });
  const sample = await ask(leader, { ...RANGE, decode: (bytes) => bytes }, { key: KEY });
  const [entry] = RANGE.decode(sample).kvs;
  check(entry && value.equals(entry.value), "a get did not return the value");
  return sample;
}

export async function getsLike(sample: Uint8Array, leader: ServerProcess, count: number): Promise<Pace> {
  const load = await h2load(leader, RANGE, { key: KEY }, CROWD, { count });
  // Nothing is written meanwhile, so every response is as long as the sample. A refusal has no body.
  const expectedBytes = count * frame(sample).length;
  check(
    load.responseBytes === expectedBytes,
    `${count} gets returned ${load.responseBytes} bytes, not ${expectedBytes}`,
  );
  return load;
}
