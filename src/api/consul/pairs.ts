import { countRefusal } from "../../base/refusals.js";
import type { Access } from "../../state/auth/access.js";
import { SHOWN_MAX_BYTES, shownBytes } from "../../state/consul/steps.js";
import type { Pair } from "../../state/consul/tables.js";
import { spanOfKey } from "../../state/consul/tree.js";
import { decoded } from "../../state/text.js";
import { responseFits } from "../response-limit.js";
import type { Call } from "./call.js";
import { Rejection } from "./reply.js";

export const TOO_LARGE = `the answer would hold over ${SHOWN_MAX_BYTES} bytes, or more than memory allows; ask for a longer prefix`;

/** As in Consul, a list leaves out what its reader may not see. */
export function permitted(pairs: readonly Pair[], access: Access | undefined): readonly Pair[] {
  return access ? pairs.filter((pair) => mayRead(pair, access)) : pairs;
}

export function mayRead({ key }: Pair, access: Access | undefined): boolean {
  return !access || access.may("read", spanOfKey(key));
}

/** Not a 500, on which clients would ask again. */
export function checkAnswerSize({ member }: Call, count: number, bytes: number, complaint = TOO_LARGE): void {
  if (bytes <= SHOWN_MAX_BYTES && responseFits(member.settings, count, bytes, true)) return;
  countRefusal("response_size");
  throw new Rejection(422, complaint);
}

export function showPairs(call: Call, pairs: readonly Pair[]): object[] {
  checkAnswerSize(call, pairs.length, shownBytes(pairs));
  return pairs.map(showPair);
}

export function showPair({ lockIndex, key, flags, value, session, createIndex, modifyIndex }: Pair): object {
  return {
    LockIndex: lockIndex,
    Key: decoded(key),
    Flags: flags,
    Value: value === "" ? null : Buffer.from(value, "latin1").toString("base64"),
    Session: session || undefined,
    CreateIndex: createIndex,
    ModifyIndex: modifyIndex,
  };
}
