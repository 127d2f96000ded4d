import type { Access } from "../../state/auth/access.js";
import { SHOWN_MAX_BYTES, shownBytes } from "../../state/consul/steps.js";
import type { Pair } from "../../state/consul/tables.js";
import { spanOfKey } from "../../state/consul/tree.js";
import { readable } from "./call.js";
import { Rejection } from "./reply.js";

export const TOO_LARGE = `the answer would hold over ${SHOWN_MAX_BYTES} bytes; ask for a longer prefix`;

/** As in Consul, a list leaves out what its reader may not see. */
export function permitted(pairs: readonly Pair[], access: Access | undefined): readonly Pair[] {
  return access ? pairs.filter(({ key }) => access.may("read", spanOfKey(key))) : pairs;
}

export function checkAnswerSize(bytes: number, complaint = TOO_LARGE): void {
  if (bytes > SHOWN_MAX_BYTES) throw new Rejection(500, complaint);
}

export function showPairs(pairs: readonly Pair[]): object[] {
  checkAnswerSize(shownBytes(pairs));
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
