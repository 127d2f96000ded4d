import { unreachable } from "../../base/assert.js";
import { type Step, Verb } from "../../protocol/generated/consul_pb.js";
import type { Failure } from "../../state/consul/outcome.js";
import { TOO_LARGE } from "./pairs.js";

const quoted = (text: string): string => JSON.stringify(text);

/** Consul's words, on which clients match. */
export function faultText(step: Step, { fault, found }: Failure): string {
  const key = quoted(Buffer.from(step.key).toString());
  switch (fault) {
    case "delayed":
      return `failed to lock key ${key} due to lock delay`;
    case "stale":
      return `failed to ${step.verb === Verb.CAS ? "set" : "delete"} key ${key}, index is stale`;
    case "held":
      return `failed to lock key ${key}, lock is already held`;
    case "not-held":
      return `failed to unlock key ${key}, lock isn't held, or is held by another session`;
    case "no-session":
      return step.session === "" ? "missing session" : `invalid session ${quoted(step.session)}`;
    case "missing": {
      const checked = step.verb === Verb.CHECK_INDEX ? "index" : "session";
      return `${step.verb === Verb.GET ? "" : `failed to check ${checked}, `}key ${key} doesn't exist`;
    }
    case "exists":
      return `key ${key} exists`;
    case "other-session":
      return `failed session check for key ${key}, current session ${quoted(found?.session ?? "")} != ${quoted(step.session)}`;
    case "other-index":
      return `failed index check for key ${key}, current modify index ${found?.modifyIndex} != ${step.index}`;
    case "too-large":
      return TOO_LARGE;
    default:
      return unreachable(fault);
  }
}
