import type { Access } from "../../state/auth/access.js";
import type { Pair } from "../../state/consul/tables.js";
import { spanOfKey } from "../../state/consul/tree.js";
import { readable } from "./call.js";
import { Rejection } from "./reply.js";

/** Of the keys and values in one answer, with an allowance for each key's other fields. */
const SHOWN_MAX_BYTES = 64 * 1024 * 1024;
const FIELDS_BYTES = 64;

/** As in Consul, a list leaves out what its reader may not see. */
export function permitted(pairs: readonly Pair[], access: Access | undefined): readonly Pair[] {
  return access ? pairs.filter(({ key }) => access.may("read", spanOfKey(key))) : pairs;
}

export function checkAnswerSize(bytes: number): void {
  if (bytes <= SHOWN_MAX_BYTES) return;
  throw new Rejection(500, `the answer would hold over ${SHOWN_MAX_BYTES} bytes; ask for a longer prefix`);
}

export function showPairs(pairs: readonly Pair[]): object[] {
  checkAnswerSize(pairs.reduce((sum, { key, value }) => sum + FIELDS_BYTES + key.length + value.length, 0));
  return pairs.map(({ lockIndex, key, flags, value, session, createIndex, modifyIndex }) => ({
    LockIndex: lockIndex,
    Key: readable(key),
    Flags: flags,
    Value: value === "" ? null : Buffer.from(value, "latin1").toString("base64"),
    Session: session || undefined,
    CreateIndex: createIndex,
    ModifyIndex: modifyIndex,
  }));
}
