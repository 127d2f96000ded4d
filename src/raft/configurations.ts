import { fromBinary } from "@bufbuild/protobuf";
import { mark } from "../base/coverage.js";
import { type Configuration, ConfigurationSchema } from "../protocol/generated/configuration_pb.js";
import { type Entry, EntryKind } from "./durable.js";

/**
 * The configurations in a log. The base one is committed. For a member that joined it may be newer than
 * the entries and snapshots that it catches up from, and their older configurations then do not count.
 */
export class Configurations {
  #base: Configuration;
  #changes: { readonly index: number; readonly configuration: Configuration }[] = [];

  constructor(base: Configuration) {
    this.#base = base;
  }

  get latest(): Configuration {
    return this.#changes.at(-1)?.configuration ?? this.#base;
  }

  /** 0 if the latest is the base one. */
  get latestIndex(): number {
    return this.#changes.at(-1)?.index ?? 0;
  }

  at(index: number): Configuration {
    return this.#changes.findLast((change) => change.index <= index)?.configuration ?? this.#base;
  }

  appended({ index, kind, data }: Entry): void {
    if (kind !== EntryKind.CONFIGURATION) return;
    // A copy, as the entry's bytes are a slice of a large buffer.
    const configuration = fromBinary(ConfigurationSchema, new Uint8Array(data));
    if (configuration.version > this.#base.version) this.#changes.push({ index, configuration });
  }

  /** Puts a sound copy in place of the configuration that is in force at the index. */
  replace(index: number, configuration: Configuration): void {
    const at = this.#changes.findLastIndex((change) => change.index <= index);
    const change = this.#changes[at];
    if (change === undefined) this.#base = configuration;
    else this.#changes[at] = { index: change.index, configuration };
  }

  truncateAfter(index: number): void {
    if (this.latestIndex > index) mark("raft: uncommitted configuration undone");
    this.#changes = this.#changes.filter((change) => change.index <= index);
  }

  trim(throughIndex: number): void {
    this.#base = this.at(throughIndex);
    this.#changes = this.#changes.filter((change) => change.index > throughIndex);
  }

  restart(configuration: Configuration): void {
    if (configuration.version >= this.#base.version) this.#base = configuration;
    this.#changes = [];
  }
}
