// node build/bench/cancellation.js: the CPU time that cancellation adds to one request of the client, with its
// Scope and with two ways of using AbortSignal. It shows why the client has signals of its own.
import { setMaxListeners } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Scope } from "../src/client/signals.js";
import { describeMachine } from "./machine.js";
import { percentile } from "./pace.js";

const ROUNDS = 5;
const TURNS = 100;
const IN_FLIGHT = 256;
/** A default reason would capture a stack trace each time. */
const REASON = new Error("finished");

/** Makes a client's lasting signal, and gives what starts a request under it. That gives what ends the request. */
type Subject = (onAbort: () => void) => () => () => void;

const SUBJECTS: Record<string, Subject> = {
  Scope(onAbort) {
    const closed = new Scope();
    return () => {
      const request = new Scope(closed);
      request.onAbort(onAbort);
      return () => request.abort();
    };
  },
  "AbortController, linked by hand"(onAbort) {
    const closed = new AbortController().signal;
    setMaxListeners(0, closed);
    return () => {
      const request = new AbortController();
      const abort = (): void => {
        closed.removeEventListener("abort", abort);
        request.abort(REASON);
      };
      closed.addEventListener("abort", abort);
      request.signal.addEventListener("abort", onAbort, { once: true });
      return abort;
    };
  },
  "AbortSignal.any"(onAbort) {
    const closed = new AbortController().signal;
    return () => {
      const request = new AbortController();
      AbortSignal.any([closed, request.signal]).addEventListener("abort", onAbort, { once: true });
      return () => request.abort(REASON);
    };
  },
};

async function microsecondsEach(subject: Subject): Promise<number> {
  let ended = 0;
  const start = subject(() => ended++);
  const before = process.cpuUsage();
  for (let turn = 0; turn < TURNS; turn++) {
    for (const end of Array.from({ length: IN_FLIGHT }, start)) end();
    await nextTurn();
  }
  const { user, system } = process.cpuUsage(before);
  return (user + system) / ended;
}

console.log(describeMachine().join("\n"));
for (const [name, subject] of Object.entries(SUBJECTS)) {
  const rounds: number[] = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push(await microsecondsEach(subject));
  console.log(`${name}: ${percentile(Float64Array.from(rounds).sort(), 50).toFixed(2)} µs a request`);
}
