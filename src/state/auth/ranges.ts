import { bisect } from "../bisect.js";
import type { KeyRange } from "../key-range.js";
import { ascending, type Text } from "../text.js";

export type Span = Pick<KeyRange, "start" | "end">;

/** No key is empty. */
const LOWEST_KEY = "\0";

/** A union of key ranges. */
export class Ranges {
  /** In order, with a gap between any two. */
  readonly #spans: { start: Text; end: Text }[] = [];

  constructor(spans: readonly Span[]) {
    for (const { start, end } of spans.toSorted((a, b) => ascending(a.start, b.start))) {
      const last = this.#spans.at(-1);
      if (last === undefined || last.end < start) this.#spans.push({ start, end });
      else if (last.end < end) last.end = end;
    }
  }

  /** The first stretch of covered keys at or after this one. */
  from(key: Text): Span | undefined {
    const spans = this.#spans;
    const span = spans[bisect(0, spans.length, (index) => key < (spans[index]?.end ?? ""))];
    return span && { start: span.start > key ? span.start : key, end: span.end };
  }

  /** A range that is empty counts as its first key. */
  covers({ start, end }: Span): boolean {
    const spans = this.#spans;
    const first = start || LOWEST_KEY;
    const span = spans[bisect(0, spans.length, (index) => first < (spans[index]?.end ?? ""))];
    return span !== undefined && span.start <= first && end <= span.end;
  }
}
