// The tables as plain records, for the evidence of a divergence.
import type { Text } from "../text.js";
import type { Tables } from "./tables.js";
import type { Tree } from "./tree.js";

export interface ShownRecord {
  readonly part: `consul-${"delay" | "grave" | "indexes" | "key" | "session" | "timer"}`;
  readonly key: Text;
  readonly fields: Readonly<Record<string, string | number>>;
  /** About what it cost to read. */
  readonly bytes: number;
}

/** In order of part and then of key. Tables that were never used have none. */
export function* shownRecords(tables: Tables): Generator<ShownRecord> {
  function* all<Value>(
    part: ShownRecord["part"],
    tree: Tree<Value>,
    show: (value: Value) => object,
  ): Generator<ShownRecord> {
    for (const [key, value] of tree.under()) {
      const plain = Object.entries(show(value))
        .filter(([name]) => !name.startsWith("$"))
        .map(([name, field]) => [name, typeof field === "number" ? field : String(field)]);
      yield { part, key, fields: { key, ...Object.fromEntries(plain) }, bytes: tree.bytesOf(key, value) };
    }
  }
  const { index, sessionsIndex, forgottenIndex, restoredIndex } = tables;
  yield* all("consul-delay", tables.delays, (session) => ({ session }));
  yield* all("consul-grave", tables.tombstones, (at) => ({ index: at }));
  if (index > 1)
    yield {
      part: "consul-indexes",
      key: "",
      fields: { index, sessionsIndex, forgottenIndex, restoredIndex },
      bytes: 0,
    };
  yield* all("consul-key", tables.pairs, (pair) => pair);
  yield* all("consul-session", tables.sessions, (session) => session);
  yield* all("consul-timer", tables.timers, (timer) => timer);
}
