import type { Clock } from "../../base/clock.js";
import { type Deferred, deferred } from "../../base/deferred.js";
import { formatDuration } from "../../base/duration.js";
import { CuratorError } from "../errors.js";
import type { Edit } from "./edits.js";
import type { Change, Journal } from "./journal.js";
import type { NodeRecord } from "./node.js";
import type { Records } from "./records.js";

export const WRITE_MAX_MS = 5000;
export const QUEUE_MAX = 4096;
/** Consul takes 64 operations and 512 KiB in a transaction, and there a change can cost three. */
const BATCH_MAX = { changes: 20, bytes: 96 * 1024 };

export interface Written {
  readonly before: NodeRecord | undefined;
  readonly after: NodeRecord | undefined;
}

interface Job extends Deferred<Written> {
  readonly name: string;
  readonly edit: Edit;
}

interface Planned extends Written {
  readonly job: Job;
  readonly change: Change;
}

/** The only writer. One batch is under way at a time, and each edit sees the outcome of all before it. */
export class Writer {
  readonly #queue = new Set<Job>();
  #draining = false;

  constructor(
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
    private readonly records: Records,
    private readonly journal: Pick<Journal, "write" | "keyOf">,
    private readonly onChange: (change: Change, before: NodeRecord | undefined) => void,
  ) {}

  checkReadable(name: string): void {
    if (!this.records.unreadable.has(name)) return;
    const advice = "upgrade the curator, or delete that key and restart the leader";
    throw new CuratorError(
      "unreadable",
      `the record at ${this.journal.keyOf(name)} cannot be read; ${advice}`,
    );
  }

  async edit(name: string, edit: Edit): Promise<Written> {
    this.checkReadable(name);
    if (this.#queue.size >= QUEUE_MAX)
      throw new CuratorError("unavailable", `${QUEUE_MAX} writes already wait`);
    const job = { name, edit, ...deferred<Written>() };
    const timer = this.clock.after(WRITE_MAX_MS, () => {
      const late = `the store has not answered in ${formatDuration(WRITE_MAX_MS)}`;
      job.reject(
        this.#queue.delete(job)
          ? new CuratorError("unavailable", `${late}, and node ${name} was not changed`)
          : new CuratorError("unknown-outcome", `${late}; the change to node ${name} may yet take effect`),
      );
    });
    this.#queue.add(job);
    if (!this.#draining) void this.#drain();
    return job.promise.finally(() => timer.cancel());
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    while (this.#queue.size > 0) {
      const batch = this.#plan();
      if (batch.length === 0) continue;
      try {
        await this.journal.write(batch.map(({ change }) => change));
      } catch (error) {
        const failure = this.signal.aborted ? this.#ended("unknown-outcome") : error;
        for (const { job } of batch) job.reject(failure);
        continue;
      }
      for (const { job, change, before, after } of batch) {
        this.records.apply(change);
        this.onChange(change, before);
        job.resolve({ before, after });
      }
    }
    this.#draining = false;
  }

  /** Takes jobs up to the second for one node. Those that need no write are settled here. */
  #plan(): Planned[] {
    const batch: Planned[] = [];
    const now = new Date(this.clock.wallMs()).toISOString();
    let { size: nodes, pending, sequence } = this.records;
    let bytes = 0;
    for (const job of this.#queue) {
      const { name } = job;
      if (batch.length === BATCH_MAX.changes || bytes >= BATCH_MAX.bytes) break;
      if (batch.some(({ change }) => change.name === name)) break;
      this.#queue.delete(job);
      try {
        if (this.signal.aborted) throw this.#ended("no-leader");
        const before = this.records.get(name);
        const edited = job.edit(before, { name, nodes, pending, now });
        if (edited === before) {
          job.resolve({ before, after: before });
          continue;
        }
        const after = edited && { ...edited, updatedAt: now };
        // Only growth is counted: a node that leaves in this batch has not left yet.
        if (!before) nodes++;
        if (!before && after?.state === "NEW") pending++;
        bytes += Buffer.byteLength(JSON.stringify(after ?? null));
        batch.push({ job, before, after, change: { sequence: ++sequence, name, record: after ?? null } });
      } catch (error) {
        job.reject(error);
      }
    }
    return batch;
  }

  #ended(kind: "unknown-outcome" | "no-leader"): CuratorError {
    return new CuratorError(kind, this.signal.reason.message);
  }
}
