import { Ending, Layout } from "../../protocol/generated/timeline_pb.js";
import { decodeContenderValueStart, queuePrefix } from "../../protocol/lock-keys.js";
import type { ContenderReport, EndingName, TenureReport } from "../../protocol/timeline.js";
import { decoded } from "../../state/text.js";
import { type Claim, type LockName, type Tenure, VALUE_MAX_BYTES } from "../../state/timeline/tenure.js";

/** Its name, its words on etcd's API, and on Consul's if they differ. */
const ENDINGS: Record<Exclude<Ending, Ending.NOT_YET>, [EndingName, string, string?]> = {
  [Ending.EXPIRED]: ["expired", "its lease was not renewed in time", "its session ran out"],
  [Ending.REVOKED]: [
    "revoked",
    "the holder resigned, or another revoked its lease",
    "the holder resigned, or another destroyed its session",
  ],
  [Ending.DELETED]: ["deleted", "the holder resigned, or another deleted its key"],
  [Ending.RELEASED]: ["released", "its session let go of the key"],
  [Ending.DETACHED]: ["detached", "its key was overwritten, and taken off its lease"],
  [Ending.DISPLACED]: ["displaced", "an older key was put into the queue ahead of it"],
};

export function apiOf({ layout }: LockName): "etcd" | "consul" {
  return layout === Layout.QUEUE ? "etcd" : "consul";
}

export function contenderReport(lock: LockName, { owner, value, token }: Claim): ContenderReport {
  const cut = value.length >= VALUE_MAX_BYTES;
  // The cut may have gone through a character.
  const text = cut ? decoded(value.slice(0, VALUE_MAX_BYTES)).replace(/\uFFFD$/, "") : decoded(value);
  const holder = decodeContenderValueStart(text) ?? {
    id: lock.layout === Layout.QUEUE ? queuePrefix(decoded(lock.name)) + owner : owner,
    value: cut ? `${text}…` : text,
  };
  return { ...holder, token: String(token), lease: owner };
}

export function tenureReport(tenure: Tenure): TenureReport {
  const api = apiOf(tenure);
  const [ending = null, reason = null, onConsul = reason] =
    tenure.ending === Ending.NOT_YET ? [] : ENDINGS[tenure.ending];
  return {
    type: "tenure",
    sequence: tenure.sequence,
    name: decoded(tenure.name),
    api,
    ...contenderReport(tenure, tenure),
    beganMs: tenure.beganMs || null,
    endedMs: tenure.endedMs || null,
    ending,
    reason: api === "consul" ? onConsul : reason,
  };
}
