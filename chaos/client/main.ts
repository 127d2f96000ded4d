// A client's process. It is one of its own so that it can be frozen, and cut off by itself.
import { Dice } from "../../sim/random.js";
import { connect } from "../../src/client/index.js";
import { machineMs, retry } from "../time.js";
import type { Actor } from "./actor.js";
import { contend } from "./locks.js";
import { type Brief, LOCKS, type News, type Order } from "./protocol.js";
import { useRegisters } from "./registers.js";
import { watch } from "./watch.js";

/** Shorter than many faults, so that requests do time out. */
const REQUEST_MAX_MS = 4000;

const finishing = new AbortController();
const freezes = new Set<string>();
const unsent: News[] = [];

function tell(news: News): void {
  if (unsent.push(news) === 1) setImmediate(() => process.send?.(unsent.splice(0)));
}

async function work(brief: Brief): Promise<void> {
  const client = await retry("a connection", Number.POSITIVE_INFINITY, () =>
    connect(brief.endpoints, { timeout: REQUEST_MAX_MS }),
  );
  const actor: Actor = {
    ...brief,
    client,
    dice: new Dice(brief.seed),
    finishing: finishing.signal,
    freezes,
    nowMs: () => machineMs() - brief.originMs,
    tell,
  };
  void watch(actor);
  await Promise.all([useRegisters(actor), ...LOCKS.map((lock) => contend(actor, lock))]);
  tell({ type: "finished" });
}

process.on("message", (order: Order) => {
  if (order.type === "begin") void work(order.brief);
  else if (order.type === "freeze") freezes.add(order.lock);
  else finishing.abort();
});
process.on("disconnect", () => process.exit());
