// Reads, writes, deletes and compare-and-sets on keys that all clients share.
import { setTimeout as sleep } from "node:timers/promises";
import type { WriteRecord } from "../../sim/check/history.js";
import type { RegisterOperation } from "../../sim/check/linearizability.js";
import { outcomeOf, perform, writeOf } from "../../sim/check/register-call.js";
import type { Actor } from "./actor.js";
import { EPOCH_MS, prefixOfEpoch } from "./protocol.js";

/** A higher rate gets more keys, as the search is exponential in the operations that are open on one. */
const RATE_PER_KEY = 50;
/** So that a write that hangs does not stop the reads. */
const CALLERS_PER_KEY = 2;
/** After an answer slower than this a caller rests, which leaves a starved machine time for its leases. */
const SLOW_MS = 100;
const REST_MAX_MS = 1000;

export async function useRegisters(actor: Actor): Promise<void> {
  const keys = Math.max(2, Math.ceil(actor.rate / RATE_PER_KEY));
  const epochs = new Array<number>(keys * CALLERS_PER_KEY).fill(0);
  const pauseMs = (1000 * epochs.length) / actor.rate;
  let toldEpoch = 0;
  const reach = (caller: number, epoch: number): void => {
    epochs[caller] = epoch;
    if (Math.min(...epochs) === toldEpoch) return;
    toldEpoch = Math.min(...epochs);
    actor.tell({ type: "epoch", epoch: toldEpoch });
  };
  await Promise.all(
    epochs.map(async (_, caller) => {
      let seen: string | undefined;
      for (let count = 0; !actor.finishing.aborted; count++) {
        const startMs = actor.nowMs();
        const epoch = Math.floor(startMs / EPOCH_MS);
        reach(caller, epoch);
        const key = `${prefixOfEpoch(epoch)}${caller % keys}`;
        seen = await operate(actor, key, draw(actor, seen, `${actor.name}.${caller}.${count}`));
        const restMs = startMs + actor.dice.between(0, 2 * pauseMs) - actor.nowMs();
        const slowMs = Math.min(REST_MAX_MS, actor.nowMs() - startMs - SLOW_MS);
        if (restMs > 0 || slowMs > 0) await sleep(Math.max(restMs, slowMs));
      }
      reach(caller, Number.POSITIVE_INFINITY);
    }),
  );
}

function draw({ name, dice, nowMs }: Actor, expected: string | undefined, value: string): RegisterOperation {
  const call = { client: name, invokedAt: nowMs(), returnedAt: undefined };
  const kind = dice.random();
  if (kind < 0.5) return { ...call, type: "read", value: undefined };
  if (kind < 0.75) return { ...call, type: "write", value: kind < 0.53 ? undefined : value };
  return { ...call, type: "cas", expected, value, succeeded: undefined };
}

/** Resolves to what the key probably holds. */
async function operate(actor: Actor, key: string, drawn: RegisterOperation): Promise<string | undefined> {
  const write: WriteRecord | undefined = writeOf(key, drawn);
  let operation = drawn;
  try {
    const done = await perform(actor.client.kv, key, drawn, write);
    operation = { ...done, returnedAt: actor.nowMs() };
  } catch (error) {
    const outcome = outcomeOf(error);
    if (write) write.outcome = outcome;
    // A read with no answer constrains nothing, just as a write that had no effect.
    if (outcome === "refused") operation = { ...drawn, type: "read", value: undefined };
  }
  actor.tell({ type: "operation", key, operation, write });
  return operation.value;
}
