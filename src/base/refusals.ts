// How often each limit has turned a client away. A thread runs one member, so the counts are the thread's,
// and code at any depth can add to them.

/** The values of the `limit` label. docs/limits.md says which bounds each stands for. */
export const LIMIT_NAMES = [
  "request_size",
  "txn_size",
  "response_size",
  "connections",
  "streams",
  "slow_reader",
  "watches",
  "leases",
  "overload",
  "quota",
] as const;

export type LimitName = (typeof LIMIT_NAMES)[number];

const counts = new Map<LimitName, number>(LIMIT_NAMES.map((name) => [name, 0]));

export function countRefusal(limit: LimitName): void {
  counts.set(limit, (counts.get(limit) ?? 0) + 1);
}

export function refusalCounts(): ReadonlyMap<LimitName, number> {
  return counts;
}
