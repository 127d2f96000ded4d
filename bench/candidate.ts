// One client that runs many elections, in a process of its own so that its memory can be read. Prints JSON.
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../src/client/index.js";
import { check } from "./measure.js";

export interface Report {
  readonly winMs: number;
  readonly holdingCores: number;
  readonly residentBytes: number;
  readonly longestHoldMs: number;
  readonly closeMs: number;
}

/** A program that starts them all in one step holds its own event loop, whatever the library does. */
const STARTED_AT_ONCE = 250;

const [url = "", countText, holdText] = process.argv.slice(2);
const [count, holdMs] = [Number(countText), Number(holdText)];
const client = await connect(url);
const delays = monitorEventLoopDelay({ resolution: 1 });
const errors: unknown[] = [];
const runs: Promise<void>[] = [];
let [won, lost] = [0, 0];

delays.enable();
const startMs = performance.now();
for (let index = 0; index < count; index++) {
  const run = client.election(`shard/${index}`).run({
    leader(tenure) {
      won++;
      tenure.defer(() => lost++);
    },
    follower() {},
    onError: (error) => errors.push(error),
  });
  runs.push(run);
  if (runs.length % STARTED_AT_ONCE === 0) await sleep(0);
}
while (won < count && errors.length === 0) await sleep(5);
const winMs = performance.now() - startMs;

const before = process.cpuUsage();
await sleep(holdMs);
const { user, system } = process.cpuUsage(before);
const [residentBytes, longestHoldMs] = [process.memoryUsage.rss(), delays.max / 1e6];
check(errors.length === 0, `${errors.length} elections had trouble, the first: ${errors[0]}`);
check(won === count && lost === 0, `${count} elections had ${won} wins and ${lost} losses`);

const closingMs = performance.now();
await client.close();
await Promise.all(runs);
const closeMs = performance.now() - closingMs;
const holdingCores = (user + system) / 1000 / holdMs;
console.log(JSON.stringify({ winMs, holdingCores, residentBytes, longestHoldMs, closeMs } satisfies Report));
