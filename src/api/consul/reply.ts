import { ChangeRefused } from "../../member/membership/edits.js";
import { Unavailable, type UnavailableReason } from "../../member/unavailable.js";
import { Refusal } from "../../state/refusal.js";
import type { Steps } from "../../state/steps.js";
import { encodeJson, encodeJsonList } from "./json.js";

export type Headers = Readonly<Record<string, string | number>>;

export interface Reply {
  readonly status: number;
  readonly headers: Headers;
  /** Replies may share one. */
  readonly body: string | Buffer;
}

const JSON_TYPE = { "Content-Type": "application/json" };
const TEXT_TYPE = { "Content-Type": "text/plain; charset=utf-8" };

/** A request that is answered with this status and text. Clients match on Consul's, so each begins as Consul's does. */
export class Rejection extends Error {
  override readonly name = "Rejection";

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function json({ pretty }: { readonly pretty: boolean }, value: unknown, status = 200): Reply {
  return { status, headers: JSON_TYPE, body: encodeJson(value, pretty) };
}

export function* jsonList<Item>(
  { pretty }: { readonly pretty: boolean },
  items: readonly Item[],
  show: (item: Item) => unknown,
): Steps<Reply> {
  return { status: 200, headers: JSON_TYPE, body: yield* encodeJsonList(items, show, pretty) };
}

export function text(status: number, body: string | Buffer): Reply {
  return { status, headers: TEXT_TYPE, body };
}

export function withHeaders(reply: Reply, headers: Headers): Reply {
  return { ...reply, headers: { ...reply.headers, ...headers } };
}

const MAY_TAKE_EFFECT = "A write may still take effect";
/** Consul's clients retry on 500 alone. */
const UNAVAILABLE: Record<UnavailableReason, [number, string]> = {
  "no-leader": [500, "No cluster leader"],
  "leader-lost": [500, `leadership lost while committing log. ${MAY_TAKE_EFFECT}`],
  timeout: [500, `No cluster leader answered in time. ${MAY_TAKE_EFFECT}`],
  stopped: [500, `this member is stopping; ask another. ${MAY_TAKE_EFFECT}`],
  withdrawn: [500, "this member serves no client until it is repaired; ask another"],
  overloaded: [
    429,
    "too many requests are waiting, or too many logins have failed. Try again in a few seconds",
  ],
  "no-space": [507, "the data has filled the quota. Delete keys, or raise --quota-backend-bytes"],
  "too-many-leases": [429, "the store has its limit of sessions and leases. Destroy some"],
  "not-leader": [500, "node is not the leader"],
  "bad-transferee": [500, "that member cannot lead"],
};

/** The reply for an expected failure. Any other is a bug, and is thrown again. */
export function failureReply(error: unknown): Reply {
  if (error instanceof Rejection) return text(error.status, error.message);
  if (error instanceof Unavailable) return text(...UNAVAILABLE[error.reason]);
  if (error instanceof ChangeRefused) return text(409, error.message);
  if (!(error instanceof Refusal)) throw error;
  if (error.reason === "login-void")
    return text(403, "ACL not found: the token is wrong or no longer valid; get one from /v1/acl/login");
  const hint = error.reason === "anonymous" ? ": auth is on, so send a token from /v1/acl/login" : "";
  return text(403, `Permission denied${hint}`);
}
