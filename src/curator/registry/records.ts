import { crc32 } from "node:zlib";
import { BTree } from "../../base/btree.js";
import { CHANGES_KEPT, type Change, type Contents } from "./journal.js";
import type { NodeRecord } from "./node.js";

/** What is known to be in the store, in memory. */
export class Records {
  readonly unreadable: ReadonlySet<string>;
  #sequence: number;
  #pending = 0;
  readonly #byName = new BTree<string, NodeRecord>();
  readonly #changes = new Map<number, Change>();

  constructor({ sequence, records, changes, unreadable }: Contents) {
    this.#sequence = sequence;
    this.unreadable = new Set(unreadable);
    for (const record of records) this.#set(record.name, record);
    for (const change of changes) this.#changes.set(change.sequence % CHANGES_KEPT, change);
  }

  get sequence(): number {
    return this.#sequence;
  }

  get size(): number {
    return this.#byName.size;
  }

  /** How many nodes are NEW. */
  get pending(): number {
    return this.#pending;
  }

  get(name: string): NodeRecord | undefined {
    return this.#byName.get(name);
  }

  /** In the order of their names. It must not be kept across a change. */
  *after(name = ""): Generator<NodeRecord> {
    for (const record of this.#byName.values(name)) if (record.name !== name) yield record;
  }

  /** Gives `undefined` for a change that is too old, or yet to come. */
  change(sequence: number): Change | undefined {
    const change = this.#changes.get(sequence % CHANGES_KEPT);
    return change?.sequence === sequence ? change : undefined;
  }

  /** Tells this registry's change from another of the same number, in one that a restore or a wipe has undone. */
  checkOf(sequence: number): number {
    const change = this.change(sequence);
    if (!change) return 0;
    const { name, record } = change;
    return crc32(JSON.stringify([name, record?.updatedAt]));
  }

  apply(change: Change): void {
    this.#sequence = change.sequence;
    this.#changes.set(change.sequence % CHANGES_KEPT, change);
    this.#set(change.name, change.record);
  }

  #set(name: string, record: NodeRecord | null): void {
    this.#pending += Number(record?.state === "NEW") - Number(this.get(name)?.state === "NEW");
    if (record) this.#byName.set(name, record);
    else this.#byName.delete(name);
  }
}
