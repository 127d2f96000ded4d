// One client that starts many puts at once while it holds a lock. It has a process of its own, on Node's
// default heap, so that its memory can be read. It needs --expose-gc, and prints JSON.
import { present } from "../src/base/assert.js";
import { connect } from "../src/client/index.js";
import { VALUE_BYTES } from "./measure.js";

export interface Report {
  readonly keptBytesPerCall: number;
  readonly startingMs: number;
  readonly heapBytesPerPut: number;
  readonly peakResidentBytes: number;
  readonly perSecond: number;
  readonly failed: number;
  readonly held: boolean;
}

const KEYS = 1000;
const PUTS_PER_GET = 30;
const VALUE = "v".repeat(VALUE_BYTES);

const [url = "", countText] = process.argv.slice(2);
const count = Number(countText);
const client = await connect(url);

async function liveHeapBytes(): Promise<number> {
  // What only a WeakRef holds is kept until the turn is over.
  await new Promise(setImmediate);
  present(globalThis.gc, "the process has --expose-gc")();
  return process.memoryUsage().heapUsed;
}

async function keptByGets(gets: number): Promise<number> {
  const before = await liveHeapBytes();
  for (let at = 0; at < gets; at++)
    await client.kv.get("burst/0", { signal: AbortSignal.any([new AbortController().signal]) });
  await liveHeapBytes();
  return Math.max(0, (await liveHeapBytes()) - before) / gets;
}

const keptBytesPerCall = await keptByGets(Math.ceil(count / PUTS_PER_GET));
const before = await liveHeapBytes();
const lock = await client.lock("burst-holder");
const startMs = performance.now();
const puts = Array.from({ length: count }, (_, at) => client.kv.put(`burst/${at % KEYS}`, VALUE));
const startingMs = performance.now() - startMs;
const heapBytesPerPut = (process.memoryUsage().heapUsed - before) / count;
const outcomes = await Promise.allSettled(puts);
const report: Report = {
  ...{ keptBytesPerCall, startingMs, heapBytesPerPut, held: lock.held },
  perSecond: (1000 * count) / (performance.now() - startMs),
  peakResidentBytes: process.resourceUsage().maxRSS * 1024,
  failed: outcomes.filter(({ status }) => status === "rejected").length,
};
await client.close();
console.log(JSON.stringify(report));
