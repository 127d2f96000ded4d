import { randomBytes } from "node:crypto";
import type { ServerProcess } from "../harness/servers.js";
import { RANGE, TXN } from "../src/client/engines/etcd/methods.js";
import { check } from "./measure.js";
import { ask, under } from "./probe.js";

const PREFIX = "data/";
const BATCH_KEYS = 100;
const BATCHES_IN_FLIGHT = 4;

export function dataKey(index: number): Buffer {
  return Buffer.from(`${PREFIX}${String(index).padStart(8, "0")}`);
}

/** Stores this many keys with random values. The member must then hold `total`. */
export async function fill(
  member: ServerProcess,
  keys: number,
  valueBytes: number,
  total = keys,
): Promise<void> {
  let next = 0;
  const putNext = () => ({
    request: { case: "requestPut" as const, value: { key: dataKey(next++), value: randomBytes(valueBytes) } },
  });
  const sendBatches = async (): Promise<void> => {
    while (next < keys) {
      await ask(member, TXN, { success: Array.from({ length: Math.min(BATCH_KEYS, keys - next) }, putNext) });
    }
  };
  await Promise.all(Array.from({ length: BATCHES_IN_FLIGHT }, sendBatches));
  await checkFilled(member, total);
}

/** Counts in the member's own state. */
export async function checkFilled(member: ServerProcess, keys: number): Promise<void> {
  const { count } = await ask(member, RANGE, { ...under(PREFIX), countOnly: true, serializable: true });
  check(Number(count) === keys, `${member.name} holds ${count} of ${keys} keys`);
}
