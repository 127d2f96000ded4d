import { randomBytes } from "node:crypto";
import { PUT, RANGE } from "../../src/client/etcd/methods.js";
import { frame } from "../../src/wire/grpc.js";
import type { ServerProcess } from "../../test/support/servers.js";
import { h2load, type Shape } from "../h2load.js";
import {
  BOTH,
  check,
  type Measure,
  membersText,
  ratioAtLeast,
  type Target,
  VALUE_BYTES,
} from "../measure.js";
import { ask, leaderOf, revisionAt } from "../probe.js";

const KEY = Buffer.from("key");
export const QUICK_DIVISOR = 50;

export interface Work {
  readonly name: string;
  readonly title: string;
  readonly count: number;
  /** Resolves to calls a second. */
  send(leader: ServerProcess, count: number): Promise<number>;
}

const CROWD: Shape = { connections: 8, streams: 32 };
const ALONE: Shape = { connections: 1, streams: 1 };

export const PUTS: Work = { name: "puts", title: "durable puts", count: 20_000, send: puts(CROWD) };
export const GETS: Work = { name: "gets", title: "linearizable gets", count: 20_000, send: gets };
const SERIAL: Work = { name: "serial", title: "puts one at a time", count: 1000, send: puts(ALONE) };

export const THROUGHPUTS = [
  throughput(PUTS, 1, ratioAtLeast(0.5)),
  throughput(PUTS, 3),
  throughput(GETS, 1),
  throughput(GETS, 3),
  throughput(SERIAL, 1),
  throughput(SERIAL, 3),
];

function throughput({ name, title, count, send }: Work, members: number, target?: Target): Measure {
  return {
    name: `${name}-${members}`,
    programs: BOTH,
    members,
    rounds: 5,
    fresh: false,
    figures: [{ title: `${title}, ${membersText(members)}`, unit: "per s", target }],
    round: async (cluster, quick) => [
      await send(await leaderOf(cluster), quick ? count / QUICK_DIVISOR : count),
    ],
  };
}

function puts(shape: Shape): Work["send"] {
  return async (leader, count) => {
    const before = await revisionAt(leader);
    const load = await h2load(leader, PUT, { key: KEY, value: randomBytes(VALUE_BYTES) }, shape, { count });
    const rise = (await revisionAt(leader)) - before;
    check(rise === count, `${count} puts raised the revision by ${rise}`);
    return load.perSecond;
  };
}

async function gets(leader: ServerProcess, count: number): Promise<number> {
  const value = randomBytes(VALUE_BYTES);
  await ask(leader, PUT, { key: KEY, value });
  const sample = await ask(leader, { ...RANGE, decode: (bytes) => bytes }, { key: KEY });
  const [entry] = RANGE.decode(sample).kvs;
  check(entry && value.equals(entry.value), "a get did not return the value");
  const { perSecond, responseBytes } = await h2load(leader, RANGE, { key: KEY }, CROWD, { count });
  // Nothing is written meanwhile, so every response is as long as the sample. A refusal has no body.
  const expectedBytes = count * frame(sample).length;
  check(
    responseBytes === expectedBytes,
    `${count} gets returned ${responseBytes} bytes, not ${expectedBytes}`,
  );
  return perSecond;
}
