// Makes a register's operations on the library's store, in the simulator or on real members.
import { RequestError, UnavailableError, UnknownOutcomeError } from "../../src/client/errors.js";
import type { KeyValueStore } from "../../src/client/kv-api.js";
import type { WriteRecord } from "./history.js";
import type { RegisterOperation } from "./linearizability.js";

/** What a failed request is said to have done. Any other error is thrown on. */
export function outcomeOf(error: unknown): "refused" | "unknown" {
  if (error instanceof UnknownOutcomeError) return "unknown";
  if (error instanceof UnavailableError || error instanceof RequestError) return "refused";
  throw error;
}

export function writeOf(key: string, { client, value }: RegisterOperation): WriteRecord | undefined {
  return value === undefined ? undefined : { client, key, value, outcome: "unknown" };
}

/** Resolves to the operation with its answer, and notes the outcome in `write`. */
export async function perform(
  kv: KeyValueStore,
  key: string,
  operation: RegisterOperation,
  write: WriteRecord | undefined,
): Promise<RegisterOperation> {
  if (operation.type === "read") return { ...operation, value: (await kv.get(key))?.value };
  if (write === undefined) await kv.delete(key);
  else if (operation.type === "write") write.outcome = (await kv.put(key, write.value)).revision;
  else {
    const { expected, value } = operation;
    const { succeeded, revision } = await kv.transaction({
      compare: [expected === undefined ? { key, version: 0n } : { key, value: expected }],
      success: [{ put: key, value }],
    });
    write.outcome = succeeded ? revision : "refused";
    return { ...operation, succeeded };
  }
  return operation;
}
