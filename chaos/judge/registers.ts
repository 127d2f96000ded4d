import { type Change, checkWrites, type WriteRecord } from "../../sim/check/history.js";
import { checkRegister, type RegisterOperation } from "../../sim/check/linearizability.js";
import type { Listing } from "../../src/client/index.js";
import { EPOCH_MS, epochOfKey, type News } from "../client/protocol.js";
import type { Journal } from "../journal.js";

interface Epoch {
  readonly histories: Map<string, RegisterOperation[]>;
  readonly writes: WriteRecord[];
  readonly changes: Change[];
}

/** The witness's read of all registers, which ends the histories of the epochs before `beforeEpoch`. */
export interface LastRead {
  readonly beforeEpoch: number;
  readonly listing: Listing;
  readonly invokedAt: number;
  readonly returnedAt: number;
}

/** Gathers each epoch's histories, and judges and drops them once every client has left it. */
export class RegisterJudge {
  readonly #epochs = new Map<number, Epoch>();
  readonly #reached: Map<string, number>;
  #judgedBefore = 0;

  constructor(
    private readonly journal: Journal,
    clients: readonly string[],
  ) {
    this.#reached = new Map(clients.map((client) => [client, 0]));
  }

  /** The epochs before this one are complete. */
  get openEpoch(): number {
    return Math.min(...this.#reached.values());
  }

  reached(client: string, epoch: number): void {
    this.#reached.set(client, epoch);
  }

  record({ key, operation, write }: Extract<News, { type: "operation" }>): void {
    const { histories, writes } = this.#epochOf(key);
    if (write) writes.push(write);
    const history = histories.get(key) ?? [];
    histories.set(key, history);
    history.push(operation);
  }

  witnessed(change: Change): void {
    if (epochOfKey(change.key) >= this.#judgedBefore) this.#epochOf(change.key).changes.push(change);
  }

  /** The witness must have seen the listing's revision. */
  judge({ beforeEpoch, listing, invokedAt, returnedAt }: LastRead): void {
    const { journal } = this;
    this.#judgedBefore = beforeEpoch;
    for (const [epoch, { histories, writes, changes }] of this.#epochs) {
      if (epoch >= beforeEpoch) continue;
      this.#epochs.delete(epoch);
      const atMs = (epoch + 0.5) * EPOCH_MS;
      journal.report("writes", checkWrites(writes, changes), atMs);
      for (const [key, history] of histories) {
        for (const { type, returnedAt } of history) {
          if (returnedAt !== undefined) journal.counts.answered++;
          else if (type !== "read") journal.counts.unknownOutcomes++;
        }
        const value = listing.entries.find((entry) => entry.key === key)?.value;
        const lastRead = { type: "read", client: "witness", value, invokedAt, returnedAt } as const;
        const { verdict, explanation } = checkRegister([...history, lastRead]);
        if (verdict === "illegal") journal.report("linearizable", `${key}: ${explanation}`, atMs);
        if (verdict === "unknown") journal.doubt("linearizable", `${key}: ${explanation}`);
      }
    }
  }

  #epochOf(key: string): Epoch {
    const epoch = this.#epochs.get(epochOfKey(key)) ?? { histories: new Map(), writes: [], changes: [] };
    this.#epochs.set(epochOfKey(key), epoch);
    return epoch;
  }
}
