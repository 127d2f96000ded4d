import type { RegisterOperation } from "../../check/linearizability.js";
import { outcomeOf, perform, writeOf } from "../../check/register-call.js";
import { type Actor, think } from "./activity.js";

export const REGISTER_PREFIX = "r/";
const KEYS = 2;
/** The clients move on to new keys this often, which keeps each history quick to check. */
const EPOCH_MS = 15_000;

/** Reads, writes, deletes and compare-and-sets on keys that all clients share. */
export async function useRegisters(actor: Actor, thinkMaxMs: number): Promise<void> {
  const { world, host, dice, records, stopping } = actor;
  const seen = new Map<string, string | undefined>();
  while (!stopping.aborted) {
    const key = `${REGISTER_PREFIX}${Math.floor(world.time.nowMs / EPOCH_MS)}/${dice.integer(1, KEYS)}`;
    const operation = draw(actor, seen.get(key));
    const history = records.registers.get(key) ?? [];
    records.registers.set(key, history);
    // It is recorded first, as the process may die before it returns.
    const position = history.push(operation) - 1;
    const write = writeOf(key, operation);
    if (write) records.writes.push(write);
    try {
      const done = await perform(host.client.kv, key, operation, write);
      history[position] = { ...done, returnedAt: records.stamp(world) };
      records.servedAtMs.set(host, world.time.nowMs);
      seen.set(key, done.value);
    } catch (error) {
      const outcome = outcomeOf(error);
      if (write) write.outcome = outcome;
      // A read with no answer constrains nothing, just as a write that had no effect.
      if (outcome === "refused") history[position] = { ...operation, type: "read", value: undefined };
    }
    await think(actor, thinkMaxMs);
  }
}

function draw({ world, host, dice, records }: Actor, expected: string | undefined): RegisterOperation {
  const call = { client: host.name, invokedAt: records.stamp(world), returnedAt: undefined };
  const value = `${host.name}:${call.invokedAt}`;
  const kind = dice.random();
  if (kind < 0.4) return { ...call, type: "read", value: undefined };
  if (kind < 0.75) return { ...call, type: "write", value: kind < 0.45 ? undefined : value };
  return { ...call, type: "cas", expected, value, succeeded: undefined };
}
