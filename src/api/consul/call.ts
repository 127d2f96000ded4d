import type { Text } from "../../state/text.js";
import type { AuthorizedCall } from "../auth/authorized-call.js";
import type { Metadata } from "../service.js";
import type { ConsulMember } from "./member.js";
import { Rejection, type Reply } from "./reply.js";

export const DATACENTER = "dc1";
export const VALUE_MAX_BYTES = 512 * 1024;
/** Room for the largest value in base64, with a transaction's JSON around it. */
export const BODY_MAX_BYTES = 2 * VALUE_MAX_BYTES;

/** An HTTP request with no transport. */
export interface ConsulRequest {
  readonly method: string;
  /** The path and the query, with one character for each byte. */
  readonly url: string;
  readonly metadata: Metadata;
  readonly body: Buffer;
  /** The transport sets this once nobody waits for the answer, and then calls `onGone`. */
  gone?: boolean;
  onGone?: (() => void) | undefined;
}

/** A request that has found its route. */
export interface Call {
  readonly member: ConsulMember;
  readonly request: ConsulRequest;
  /** What follows the route's own path. */
  readonly rest: Text;
  /** The first value of each parameter. */
  readonly query: ReadonlyMap<string, Text>;
  readonly pretty: boolean;
  readonly authorized: AuthorizedCall;
}

export type Handler = (call: Call) => Reply | Promise<Reply>;

/** A path, which stands for all under it if it ends with a slash, and its handlers by method. */
export type Route = readonly [path: string, handlers: Readonly<Record<string, Handler>>];

export function decodePercents(text: string): Text {
  if (!text.includes("%")) return text;
  return text.replace(/%([\da-f]{2})?/gi, (_match, digits?: string) => {
    if (digits === undefined) throw new Rejection(400, "Bad request: a % in the URL begins no escape");
    return String.fromCharCode(Number.parseInt(digits, 16));
  });
}

export function parseQuery(text: string): Map<string, Text> {
  const query = new Map<string, Text>();
  if (text === "") return query;
  for (const pair of text.replaceAll("+", " ").split("&").reverse()) {
    const at = pair.indexOf("=");
    if (at < 0) query.set(decodePercents(pair), "");
    else query.set(decodePercents(pair.slice(0, at)), decodePercents(pair.slice(at + 1)));
  }
  return query;
}
