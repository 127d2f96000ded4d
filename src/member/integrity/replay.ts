import { fromBinary } from "@bufbuild/protobuf";
import { present } from "../../base/assert.js";
import { type Configuration, ConfigurationSchema } from "../../protocol/generated/configuration_pb.js";
import { type Entry, EntryKind } from "../../raft/durable.js";
import { operationOf } from "../../state/operation.js";
import { Refusal } from "../../state/refusal.js";
import type { State } from "../../state/state.js";
import { KEY_WEIGHT_BYTES } from "../applier.js";
import { commandIn } from "../contents.js";

/** A second state, fed with entries that the member has applied already. No clock or client hears of them. */
export class Replay {
  constructor(
    readonly state: State,
    public index: number,
    /** The latest among the snapshot and the entries. The one that a member entered with is in neither. */
    public configuration: Configuration | undefined,
  ) {}

  /** Yields about how many bytes each step cost. */
  *apply(entries: readonly Entry[]): Generator<number> {
    const { log } = this.state.history;
    for (const entry of entries) {
      const position = log.end;
      this.#apply(entry);
      yield entry.data.length + KEY_WEIGHT_BYTES * Math.max(1, log.end - position);
      while (this.state.sweep()) yield Number.POSITIVE_INFINITY;
    }
  }

  #apply(entry: Entry): void {
    this.index = entry.index;
    if (entry.kind === EntryKind.CONFIGURATION)
      this.configuration = fromBinary(ConfigurationSchema, entry.data);
    if (entry.kind !== EntryKind.COMMAND) return;
    const command = commandIn(entry);
    const operation = present(command && operationOf(command), "an entry that was applied can be decoded");
    try {
      this.state.apply(entry.index, operation, false);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
  }
}
