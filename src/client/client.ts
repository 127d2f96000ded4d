import { present } from "../base/assert.js";
import { Limiter } from "../base/limiter.js";
import type { Client } from "./api.js";
import type { Context } from "./context.js";
import type { Engine } from "./engine.js";
import { ClosedError } from "./errors.js";
import { textStore } from "./kv.js";
import { candidateOf } from "./patterns/candidate.js";
import { ElectionHandle } from "./patterns/election.js";
import { takeLock } from "./patterns/lock.js";
import { RequestQueue } from "./request-queue.js";
import { Scope } from "./signals.js";

/** Makes a client that owns the engine. */
export function createClient(
  engine: Engine,
  { clock, random, processName, warn }: Pick<Context, "clock" | "random" | "processName" | "warn">,
): Client {
  const closing = new Scope();
  const queue = new RequestQueue();
  const pending = new Set<Promise<unknown>>();
  const context: Context = {
    engine,
    clock,
    random,
    processName,
    warn,
    queue,
    joining: new Limiter(engine.joiningMax ?? Infinity),
    closing,
    track(work) {
      const forget = (): boolean => pending.delete(settled);
      const settled: Promise<unknown> = work.then(forget, forget);
      pending.add(settled);
    },
  };

  let closed: Promise<void> | undefined;
  const drain = async (): Promise<void> => {
    closing.abort(new ClosedError());
    // Each piece of work bounds its own end, and may use the store until then.
    while (pending.size > 0) await Promise.all(pending);
    queue.clear(closing.reason);
    engine.close();
  };
  const close = (): Promise<void> => (closed ??= drain());

  return {
    capabilities: engine.capabilities,
    kv: textStore(context, engine.store),
    election: (name, options = {}) =>
      new ElectionHandle(context, candidateOf(context, "election()", name, options)),
    lock: async (name, options = {}) =>
      present(
        await takeLock(context, name, options, true),
        "a campaign that waits ends in a win or an error",
      ),
    tryLock: (name, options = {}) => takeLock(context, name, options, false),
    close,
    [Symbol.asyncDispose]: close,
  };
}
