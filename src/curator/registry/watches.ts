import type { Clock } from "../../base/clock.js";
import { Condition } from "../condition.js";
import { QUIET_MAX_MS } from "../http/streams.js";
import { type Health, type NodeRecord, type NodeView, viewOf } from "./node.js";
import type { Records } from "./records.js";

/** A watch can be resumed after any `sequence` that it has shown since its last `reset`, with that line's `check`. */
export type NodeEvent =
  | { readonly type: "reset" }
  | { readonly type: "put"; readonly sequence?: number; readonly check?: number; readonly node: NodeView }
  | { readonly type: "delete"; readonly sequence: number; readonly check: number; readonly name: string }
  | { readonly type: "health"; readonly name: string; readonly health: Health }
  | { readonly type: "progress"; readonly sequence: number; readonly check: number };

export interface WatchQuery {
  /** Default: every node. */
  readonly node?: string | undefined;
  readonly after?: number | undefined;
  readonly check?: number | undefined;
}

interface Watcher extends WatchQuery {
  /** Nodes whose health it has yet to be told. */
  readonly untold: Set<string>;
}

/** A watcher holds only its place among the kept changes and a set of names, however far behind it is. */
export class Watches {
  readonly #watchers = new Set<Watcher>();
  readonly #news: Condition;

  constructor(
    private readonly clock: Clock,
    private readonly records: Records,
    private readonly healthOf: (name: string) => Health,
  ) {
    this.#news = new Condition(clock);
  }

  recordChanged(name: string): void {
    if (!this.records.get(name)) for (const { untold } of this.#watchers) untold.delete(name);
    this.#news.notifyAll();
  }

  healthChanged(name: string): void {
    for (const { node = name, untold } of this.#watchers) if (node === name) untold.add(name);
    this.#news.notifyAll();
  }

  async *events({ node, after, check }: WatchQuery, signal: AbortSignal): AsyncGenerator<NodeEvent> {
    const { records, clock } = this;
    // Health has no history, so a watch that resumes is told all of it.
    const untold = new Set(after === undefined ? [] : this.#chosen(node).map(({ name }) => name));
    const watcher = { node, untold };
    const resumable = after !== undefined && (check === undefined || check === records.checkOf(after));
    let sequence = resumable ? after : Number.NaN;
    let progressDueMs = -Infinity;
    this.#watchers.add(watcher);
    try {
      while (!signal.aborted) {
        const change = records.change(sequence + 1);
        if (change) {
          const { name, record } = change;
          sequence++;
          if (node !== undefined && node !== name) continue;
          yield record
            ? { type: "put", sequence, check: records.checkOf(sequence), node: this.#view(record) }
            : { type: "delete", sequence, check: records.checkOf(sequence), name };
        } else if (sequence !== records.sequence) {
          const snapshot = this.#chosen(node);
          sequence = records.sequence;
          progressDueMs = -Infinity;
          untold.clear();
          yield { type: "reset" };
          for (const record of snapshot) yield { type: "put", node: this.#view(record) };
        } else if (untold.size > 0) {
          for (const name of untold) {
            // A node's record comes before its health.
            if (sequence !== records.sequence) break;
            untold.delete(name);
            yield { type: "health", name, health: this.healthOf(name) };
          }
        } else if (clock.monotonicMs() >= progressDueMs) {
          progressDueMs = clock.monotonicMs() + QUIET_MAX_MS;
          yield { type: "progress", sequence, check: records.checkOf(sequence) };
        } else await this.#news.wait(progressDueMs - clock.monotonicMs(), signal);
      }
    } finally {
      this.#watchers.delete(watcher);
    }
  }

  #chosen(node: string | undefined): NodeRecord[] {
    return node === undefined ? [...this.records.after()] : [this.records.get(node) ?? []].flat();
  }

  #view(record: NodeRecord): NodeView {
    return viewOf(record, this.healthOf(record.name));
  }
}
