import { crc32 } from "node:zlib";
import { assert, present } from "../base/assert.js";
import { mark } from "../base/coverage.js";
import type { Configuration } from "../protocol/generated/configuration_pb.js";
import { Configurations } from "./configurations.js";
import type { Entry, Position, Write } from "./durable.js";

/** About what an entry takes in memory beside its data. */
const ENTRY_OVERHEAD_BYTES = 200;

function checksumOf({ term, kind, data }: Entry): number {
  return crc32(data) ^ term ^ (kind << 24);
}

/**
 * Why applied entries must stay in memory: for a state that a repair will set back, or for a snapshot that
 * is to have the log after it written anew.
 */
export type Pin = "repair" | "rewrite";

/** The end of the log, in memory, and how much of it is on disk. */
export class Log {
  readonly configurations: Configurations;
  /** `trim` keeps the entries after each of these indexes. */
  readonly #pins = new Map<Pin, number>();
  /** The position before the first entry held. A follower that needs more needs a snapshot. */
  #base: Position;
  #entries: Entry[] = [];
  /** Of each entry, as it was appended. */
  #checksums: number[] = [];
  /** Running totals of size: one for the base, then one for each entry. */
  #totalBytes: number[] = [0];
  /** Never past `commitIndex` or `durableIndex`. It falls only in `rewind`. */
  #appliedIndex: number;
  /** Never falls, and no entry up to it is ever replaced. */
  #commitIndex: number;
  /** On disk. Never past `writtenIndex`, and falls with it when a leader replaces entries. */
  #durableIndex: number;
  /** Handed to storage, and not replaced since. Never past `lastIndex`. */
  #writtenIndex: number;
  #restartAfter: Position | undefined;

  constructor(base: Position, configuration: Configuration, stored: readonly Entry[], commitIndex: number) {
    this.configurations = new Configurations(configuration);
    this.#base = { index: base.index, term: base.term };
    for (const entry of stored) this.append(entry);
    this.#appliedIndex = this.#commitIndex = base.index;
    this.#durableIndex = this.#writtenIndex = this.lastIndex;
    this.commit(commitIndex);
  }

  get base(): Position {
    return this.#base;
  }

  get lastIndex(): number {
    return this.#base.index + this.#entries.length;
  }

  get last(): Position {
    return this.positionAt(this.lastIndex);
  }

  get appliedIndex(): number {
    return this.#appliedIndex;
  }

  get commitIndex(): number {
    return this.#commitIndex;
  }

  get durableIndex(): number {
    return this.#durableIndex;
  }

  get writtenIndex(): number {
    return this.#writtenIndex;
  }

  get committedConfiguration(): Configuration {
    return this.configurations.at(this.#commitIndex);
  }

  /** Undefined before the base and past the end. */
  termAt(index: number): number | undefined {
    return index === this.#base.index ? this.#base.term : this.#entries[index - this.#base.index - 1]?.term;
  }

  positionAt(index: number): Position {
    return { index, term: present(this.termAt(index), "the log holds the index asked for") };
  }

  holds({ index, term }: Position): boolean {
    return this.termAt(index) === term;
  }

  /** Raft's order of logs: negative if this one is less up to date than one that ends at `other`. */
  compareTo(other: Position): number {
    const { index, term } = this.last;
    return term - other.term || index - other.index;
  }

  /** The last index at which this log could agree with one that holds `other`. May be before the base. */
  lastPossibleMatch(other: Position): number {
    let index = Math.min(other.index, this.lastIndex);
    while ((this.termAt(index) ?? 0) > other.term) index--;
    return index;
  }

  /** The size of the entries after one index, up to and including another. */
  bytesBetween(afterIndex: number, throughIndex: number): number {
    return this.#totalAt(throughIndex) - this.#totalAt(afterIndex);
  }

  /** Entries after an index, until they reach the size. A large entry is never left out for its size. */
  after(index: number, maxBytes: number, throughIndex = this.lastIndex): Entry[] {
    let end = index;
    while (end < throughIndex && this.bytesBetween(index, end) < maxBytes) end++;
    return this.#entries.slice(index - this.#base.index, end - this.#base.index);
  }

  /**
   * As `after`, for entries that go to a peer or into a new file. One that had changed in memory would get a good
   * checksum there, and those who took it could outvote a member that has the right one.
   */
  checkedAfter(index: number, maxBytes: number, throughIndex: number): Entry[] {
    const entries = this.after(index, maxBytes, throughIndex);
    let at = index - this.#base.index;
    for (const entry of entries)
      assert(checksumOf(entry) === this.#checksums[at++], "a log entry does not change in memory");
    return entries;
  }

  append(entry: Entry): void {
    const last = this.#entries.at(-1) ?? this.#base;
    assert(entry.index === last.index + 1 && entry.term >= last.term, "the log grows in order");
    this.#totalBytes.push(this.#totalAt(last.index) + entry.data.length + ENTRY_OVERHEAD_BYTES);
    this.#entries.push(entry);
    this.#checksums.push(checksumOf(entry));
    this.configurations.appended(entry);
  }

  /** Takes a leader's entries. A late copy of ones already held must not cut off what came after it. */
  merge(entries: readonly Entry[]): void {
    for (const entry of entries) {
      if (this.holds(entry)) continue;
      if (entry.index <= this.lastIndex) this.#truncateAfter(entry.index - 1);
      this.append(entry);
    }
  }

  commit(index: number): void {
    assert(index <= this.lastIndex, "only entries in the log are committed");
    this.#commitIndex = Math.max(this.#commitIndex, index);
  }

  get hasEntriesToApply(): boolean {
    return this.#appliedIndex < Math.min(this.#commitIndex, this.#durableIndex);
  }

  /** Only durable entries are applied, so a member's own snapshot is never ahead of its log. */
  takeEntriesToApply(maxBytes: number): Entry[] {
    const entries = this.after(this.#appliedIndex, maxBytes, Math.min(this.#commitIndex, this.#durableIndex));
    this.#appliedIndex += entries.length;
    return entries;
  }

  get hasUnwritten(): boolean {
    return this.#writtenIndex < this.lastIndex || this.#restartAfter !== undefined;
  }

  takeUnwritten(): Write {
    const entries = this.#entries.slice(this.#writtenIndex - this.#base.index);
    const write = { restartAfter: this.#restartAfter, entries, commitIndex: this.#commitIndex };
    this.#writtenIndex = this.lastIndex;
    this.#restartAfter = undefined;
    return write;
  }

  writeDone(): void {
    this.#durableIndex = this.#writtenIndex;
    assert(this.#appliedIndex <= this.#durableIndex, "only durable entries are applied");
  }

  /** Drops everything for a snapshot that is already on disk and applied. */
  restartAfter({ index, term }: Position, configuration: Configuration): void {
    assert(index > this.#commitIndex, "a snapshot only moves a member forward");
    this.#base = this.#restartAfter = { index, term };
    this.configurations.restart(configuration);
    this.#entries = [];
    this.#checksums = [];
    this.#totalBytes = [0];
    this.#appliedIndex = this.#commitIndex = this.#durableIndex = this.#writtenIndex = index;
  }

  /** Has the entries after the index applied again, to a state that has been set back to it. */
  rewind(index: number): void {
    assert(index >= this.#base.index && index <= this.#appliedIndex, "a state goes back within the log");
    this.#appliedIndex = index;
  }

  /** Keeps the entries after the index in memory. Without an index, lets them go. */
  pin(reason: Pin, index: number | undefined): void {
    if (index === undefined) this.#pins.delete(reason);
    else this.#pins.set(reason, index);
  }

  pinnedAt(reason: Pin): number | undefined {
    return this.#pins.get(reason);
  }

  /** Frees applied entries from memory, oldest first, until `keptBytes` are left or the limit is reached. */
  trim(keptBytes: number, throughIndex: number): void {
    const limit = Math.min(throughIndex, this.#appliedIndex, ...this.#pins.values());
    let index = this.#base.index;
    while (index < limit && this.bytesBetween(index, this.#appliedIndex) > keptBytes) index++;
    const count = index - this.#base.index;
    if (count === 0) return;
    this.#base = this.positionAt(index);
    this.configurations.trim(index);
    // In place, as a copy would have to grow again at the next append.
    this.#entries.splice(0, count);
    this.#checksums.splice(0, count);
    this.#totalBytes.splice(0, count);
  }

  #totalAt(index: number): number {
    return present(this.#totalBytes[index - this.#base.index], "the log holds the index measured");
  }

  #truncateAfter(index: number): void {
    assert(index >= this.#commitIndex, "a committed entry is never replaced");
    mark("raft: conflicting entries replaced");
    this.configurations.truncateAfter(index);
    this.#entries.length = index - this.#base.index;
    this.#checksums.length = this.#entries.length;
    this.#totalBytes.length = this.#entries.length + 1;
    this.#durableIndex = Math.min(this.#durableIndex, index);
    this.#writtenIndex = Math.min(this.#writtenIndex, index);
  }
}
