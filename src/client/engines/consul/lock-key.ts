// The layout that `consul lock` and Go's `api.Lock` use too: whoever has acquired `<name>/.lock` holds the name.
import type { Holder } from "../../api.js";
import { textOf } from "../../kv.js";
import type { Span, Stored } from "./wire.js";

/** Those programs refuse a key that has other flags. */
export const LOCK_FLAGS = 3304740253564472344n;
/** A semaphore lists its holders in the same key, which no session acquires. */
export const SEMAPHORE_FLAGS = 0xe0f69a2baa414de0n;
/** The shortest session that Consul grants, and the longest lock delay that it keeps. */
export const TTL_RANGE_MS = { min: 10_000, max: 60_000 };

/** A session's name is this and the key that it contends for. */
export const SESSION_NAME_PREFIX = "tenure: ";

/** The value of a key that this library acquired. A holder that lets go deletes it. */
export interface LockValue {
  readonly id: string;
  readonly value: string;
  readonly ttl: number;
}

export function lockSpan(name: string): Span {
  return { key: `${name}/.lock`, prefix: false };
}

export function encodeLockValue(value: LockValue): Uint8Array {
  return Buffer.from(JSON.stringify(value));
}

export function lockValueOf(entry: Stored): LockValue | undefined {
  try {
    const { id, value, ttl } = JSON.parse(textOf(entry.value));
    if (typeof id === "string" && typeof value === "string" && typeof ttl === "number")
      return { id, value, ttl: Math.min(ttl, TTL_RANGE_MS.max) };
  } catch {
    // Not ours.
  }
  return undefined;
}

/**
 * Our acquire makes the key anew, so its index stays as the key's `CreateIndex` whatever is written later.
 * Other programs acquire a key as it is. Each such acquire takes an index, so counting them keeps tokens rising.
 */
export function holderOf(entry: Stored): Holder {
  const token = entry.createRevision + (entry.lockIndex > 1n ? entry.lockIndex - 1n : 0n);
  const { id = entry.session ?? entry.key, value = textOf(entry.value) } = lockValueOf(entry) ?? {};
  return { id, value, token };
}
