import { OptionError } from "../../base/errors.js";
import type { Api, Place } from "../../protocol/dashboard.js";
import type { HistoryRequest } from "../../protocol/timeline.js";
import type { Text } from "../../state/text.js";
import type { ElectionsQuery } from "../admin/elections.js";

/** So much of a key is shown, and can be asked for. Two of them fit in any URL. */
export const KEY_SHOWN_BYTES = 512;
/** Bounds the walk over keys that begin with the same `KEY_SHOWN_BYTES`. */
const SKIP_MAX = 10_000;
const WAITERS_NAMED = 3;

export type Query = Readonly<Record<string, unknown>>;

export function bytesIn(query: Query, name: string): Text {
  const value = query[name] ?? "";
  if (typeof value === "string" && value.length <= KEY_SHOWN_BYTES && !/[\u0100-\uffff]/.test(value))
    return value;
  throw new OptionError(`${name} takes at most ${KEY_SHOWN_BYTES} bytes`);
}

export function countIn(query: Query, name: string, max = Number.MAX_SAFE_INTEGER): number {
  const value = query[name] ?? "0";
  if (typeof value === "string" && /^\d+$/.test(value) && Number(value) <= max) return Number(value);
  throw new OptionError(`${name} is a whole number of at most ${max}`);
}

export function placeIn(query: Query): Place {
  return { key: bytesIn(query, "key"), skip: countIn(query, "skip", SKIP_MAX) };
}

export function apiIn({ api = "etcd" }: Query): Api {
  if (api === "etcd" || api === "consul") return api;
  throw new OptionError("api is etcd or consul");
}

export function electionsIn(query: Query): ElectionsQuery {
  return {
    prefix: query.prefix?.toString(),
    from: query.from?.toString(),
    limit: countIn(query, "limit") || undefined,
    waiters: countIn(query, "waiters") || WAITERS_NAMED,
  };
}

export function historyIn(query: Query): HistoryRequest {
  const { name, only } = query;
  if (only !== undefined && only !== "tenure" && only !== "event")
    throw new OptionError("only is tenure or event");
  return { name: name?.toString(), only, before: countIn(query, "before") || undefined };
}
