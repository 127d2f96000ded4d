// Checkers of what clients saw. They take plain records, from a simulator or from real processes, and
// each returns the first breach that it finds, in words. Times are on one clock, in milliseconds.

/** One key's change. A revision may have several. */
export interface Change {
  readonly revision: bigint;
  readonly key: string;
  /** Undefined for a deletion. */
  readonly value: string | undefined;
}

/** A put whose value no other put has. */
export interface WriteRecord {
  readonly client: string;
  readonly key: string;
  readonly value: string;
  /** The revision that was acknowledged, or "refused" if the client was told that it had no effect. */
  outcome: bigint | "refused" | "unknown";
}

export interface WatchRecord {
  readonly client: string;
  readonly prefix: string;
  readonly fromRevision: bigint;
  readonly events: Change[];
}

export interface TenureRecord {
  readonly client: string;
  readonly name: string;
  readonly token: bigint;
  /** The first and the last moment at which `held` was seen to be true. */
  readonly heldFromMs: number;
  heldUntilMs: number;
}

/** A write that the store took from a tenure. */
export interface FencedWrite {
  readonly name: string;
  readonly token: bigint;
  readonly revision: bigint;
}

export function describeChange(change: Change | undefined): string {
  if (change === undefined) return "nothing";
  const { key, value, revision } = change;
  return `${value === undefined ? `delete ${key}` : `put ${key}=${value.slice(0, 40)}`} at revision ${revision}`;
}

/** An acknowledged write happened once, at its revision; a refused one never; any other at most once. */
export function checkWrites(writes: readonly WriteRecord[], changes: readonly Change[]): string | undefined {
  const byValue = new Map<string | undefined, Change[]>(writes.map(({ value }) => [value, []]));
  for (const change of changes) byValue.get(change.value)?.push(change);
  for (const { client, key, value, outcome } of writes) {
    const revisions = (byValue.get(value) ?? [])
      .filter((each) => each.key === key)
      .map((each) => each.revision);
    const right =
      typeof outcome === "bigint"
        ? revisions.length === 1 && revisions[0] === outcome
        : revisions.length <= (outcome === "refused" ? 0 : 1);
    if (right) continue;
    const told = typeof outcome === "bigint" ? `acknowledged at revision ${outcome}` : outcome;
    return `${client}'s put ${key}=${value.slice(0, 40)} was ${told}, but the store has it at revisions [${revisions.join(", ")}]`;
  }
  return undefined;
}

/** A watch has seen the store's changes from its first revision on, in order, with no gap or repeat. */
export function checkWatch(watch: WatchRecord, changes: readonly Change[]): string | undefined {
  const { client, prefix, fromRevision, events } = watch;
  const due = changes.filter(({ key, revision }) => revision >= fromRevision && key.startsWith(prefix));
  for (const [position, event] of events.entries()) {
    const next = due[position];
    if (next?.revision === event.revision && next.key === event.key && next.value === event.value) continue;
    return `${client}'s watch of "${prefix}" from revision ${fromRevision} saw ${describeChange(event)} where ${describeChange(next)} was due`;
  }
  return undefined;
}

/** No two tenures of one name are held at the same instant. */
export function checkExclusion(tenures: readonly TenureRecord[]): string | undefined {
  for (const [earlier, later] of successions(tenures)) {
    if (earlier.heldUntilMs < later.heldFromMs) continue;
    return `${describeTenure(earlier)} was still held at ${Math.round(later.heldFromMs)} ms, when ${describeTenure(later)} began`;
  }
  return undefined;
}

/** Each tenure of a name has a greater token than the one before. */
export function checkTokens(tenures: readonly TenureRecord[]): string | undefined {
  for (const [earlier, later] of successions(tenures)) {
    if (later.token <= earlier.token) return `${describeTenure(later)} came after ${describeTenure(earlier)}`;
  }
  return undefined;
}

/** No tenure's write lands after a later tenure's. This holds whatever the clocks do. */
export function checkFencing(writes: readonly FencedWrite[]): string | undefined {
  const latest = new Map<string, FencedWrite>();
  for (const write of writes.toSorted((a, b) => Number(a.revision - b.revision))) {
    const before = latest.get(write.name);
    if (before && before.token > write.token) {
      return `tenure ${write.token} of ${write.name} wrote at revision ${write.revision}, after tenure ${before.token} had at ${before.revision}`;
    }
    latest.set(write.name, write);
  }
  return undefined;
}

function* successions(tenures: readonly TenureRecord[]): Generator<[TenureRecord, TenureRecord]> {
  const latest = new Map<string, TenureRecord>();
  for (const tenure of tenures.toSorted((a, b) => a.heldFromMs - b.heldFromMs)) {
    const earlier = latest.get(tenure.name);
    if (earlier) yield [earlier, tenure];
    latest.set(tenure.name, tenure);
  }
}

function describeTenure({ client, name, token }: TenureRecord): string {
  return `${client}'s tenure ${token} of ${name}`;
}
