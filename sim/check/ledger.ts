import { createHash } from "node:crypto";
import { fromBinary } from "@bufbuild/protobuf";
import { CommandSchema } from "../../src/protocol/generated/command_pb.js";
import { type Entry, EntryKind } from "../../src/raft/durable.js";
import { isDeletion } from "../../src/state/entry.js";
import { type Operation, operationOf } from "../../src/state/operation.js";
import { Refusal } from "../../src/state/refusal.js";
import { State } from "../../src/state/state.js";
import type { Change } from "./history.js";

export interface Committed {
  readonly entry: Entry;
  /** The term of the member that first knew it to be committed. */
  readonly inTerm: number;
  readonly operation: Operation | undefined;
  readonly changes: readonly Change[];
}

/** The one true log, as members first commit it, and a state that has never crashed or been sent anywhere. */
export class Ledger {
  readonly state = new State();
  readonly changes: Change[] = [];
  /** Told of each entry, once it is applied to `state`. */
  readonly listeners: ((committed: Committed) => void)[] = [];
  readonly #committed: Committed[] = [];
  /** By index: the state frozen there, or once asked for, its digest. */
  readonly #states: (Iterable<Uint8Array> | string)[] = [this.state.snapshot()];

  get lastIndex(): number {
    return this.#committed.length;
  }

  at(index: number): Committed | undefined {
    return this.#committed[index - 1];
  }

  digestAt(index: number): string | undefined {
    const state = this.#states[index];
    if (state === undefined || typeof state === "string") return state;
    const digest = digestOf(state);
    this.#states[index] = digest;
    return digest;
  }

  append(entry: Entry, inTerm: number): void {
    const operation =
      entry.kind === EntryKind.COMMAND ? operationOf(fromBinary(CommandSchema, entry.data)) : undefined;
    const committed = {
      entry,
      inTerm,
      operation,
      changes: operation ? this.#apply(entry.index, operation) : [],
    };
    this.#committed.push(committed);
    this.#states.push(this.state.snapshot());
    this.changes.push(...committed.changes);
    for (const listener of this.listeners) listener(committed);
  }

  #apply(index: number, operation: Operation): Change[] {
    const start = this.state.history.log.end;
    try {
      this.state.apply(index, operation);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
    const { log } = this.state.history;
    return Array.from({ length: log.end - start }, (_, offset) => {
      const change = log.at(start + offset);
      const value = isDeletion(change) ? undefined : change.value;
      return { revision: BigInt(change.modRevision), key: change.key, value };
    });
  }
}

export function digestOf(chunks: Iterable<Uint8Array>): string {
  const hash = createHash("sha1");
  for (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}
