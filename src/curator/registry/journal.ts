// The registry in the store. It needs only fenced transactions, and none of the store's own history.
import { type Clock, sleep } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { type Operation, type Tenure, UnknownOutcomeError } from "../../client/index.js";
import { CuratorError } from "../errors.js";
import type { Log } from "../log.js";
import { isObject } from "../options.js";
import { isRecord, type NodeRecord } from "./node.js";

/** How many of the last changes are kept, for watches to resume from. */
export const CHANGES_KEPT = 1024;
const SETTLE_PAUSE_MS = 250;

export interface Change {
  /** Counts the changes to the registry, from 1, across all leaders. */
  readonly sequence: number;
  readonly name: string;
  /** `null` for a deletion. */
  readonly record: NodeRecord | null;
}

export interface Contents {
  readonly sequence: number;
  readonly records: NodeRecord[];
  readonly changes: Change[];
  /** Names whose stored record is damaged, or in a later format. */
  readonly unreadable: string[];
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function isChange(value: unknown): value is Change {
  if (!isObject(value) || !Number.isSafeInteger(value.sequence) || typeof value.name !== "string")
    return false;
  return value.record === null || isRecord(value.record);
}

export class Journal {
  readonly #prefix: string;
  readonly #sequenceKey: string;
  /** Of the sequence key, which every write compares and moves, so that none can take effect twice or late. */
  #modRevision = 0n;

  constructor(
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly tenure: Tenure,
  ) {
    this.#prefix = `_curator/${encodeURIComponent(tenure.name)}/`;
    this.#sequenceKey = `${this.#prefix}sequence`;
  }

  keyOf(name: string): string {
    return `${this.#prefix}nodes/${name}`;
  }

  async load(): Promise<Contents> {
    const { entries } = await this.tenure.kv.list(this.#prefix, { signal: this.tenure.signal });
    const found: Omit<Contents, "sequence"> = { records: [], changes: [], unreadable: [] };
    let sequence = 0;
    for (const { key, value, modRevision } of entries) {
      const parsed = parse(value);
      if (key === this.#sequenceKey) {
        this.#modRevision = modRevision;
        if (Number.isSafeInteger(parsed)) sequence = Math.max(sequence, Number(parsed));
      } else if (key.startsWith(this.keyOf(""))) {
        const name = key.slice(this.keyOf("").length);
        if (isRecord(parsed) && parsed.name === name) found.records.push(parsed);
        else found.unreadable.push(name);
      } else if (isChange(parsed)) {
        found.changes.push(parsed);
        sequence = Math.max(sequence, parsed.sequence);
      }
    }
    return { ...found, sequence };
  }

  /**
   * Resolves if the changes are stored, and rejects if they never will be or the tenure is over. There is no
   * third result, since the leader answers from memory: a write of unknown outcome is repeated until it has one.
   */
  async write(changes: readonly Change[]): Promise<void> {
    const { kv, signal } = this.tenure;
    const key = this.#sequenceKey;
    const value = String(changes.at(-1)?.sequence);
    const transaction = {
      compare: [{ key, modRevision: this.#modRevision }],
      success: [
        ...changes.flatMap((change) => this.#operationsOf(change)),
        { put: key, value },
        { get: key },
      ],
      failure: [{ get: key }],
    };
    for (let inDoubt = false; ; await sleep(this.clock, SETTLE_PAUSE_MS, signal)) {
      const result = await kv.transaction(transaction, { signal }).catch((error) => {
        signal.throwIfAborted();
        inDoubt ||= error instanceof UnknownOutcomeError;
        if (!inDoubt) throw new CuratorError("unavailable", `the store took no write: ${messageOf(error)}`);
        this.log.warn("in-doubt", `writes wait until the outcome of one is known: ${messageOf(error)}`);
      });
      if (!result) continue;
      const entry = result.results.at(-1)?.entry;
      if (entry && (result.succeeded || (inDoubt && entry.value === value))) {
        this.#modRevision = entry.modRevision;
        return;
      }
      const message = `something else changed ${key} by revision ${result.revision}, so the leader resigns to read it anew`;
      this.log.warn("foreign-write", message);
      void this.tenure.release();
      throw new CuratorError(inDoubt ? "unknown-outcome" : "unavailable", message);
    }
  }

  #operationsOf(change: Change): Operation[] {
    const key = this.keyOf(change.name);
    return [
      change.record ? { put: key, value: JSON.stringify(change.record) } : { delete: key },
      { put: `${this.#prefix}changes/${change.sequence % CHANGES_KEPT}`, value: JSON.stringify(change) },
    ];
  }
}
