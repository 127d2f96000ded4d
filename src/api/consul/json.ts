import type { Steps } from "../../state/steps.js";
import { TextPieces } from "../pieces.js";

const BYTES_PER_JSON_COST = 16;

/** As Go writes JSON: 64-bit integers in full, nothing that a page could take for markup, and no undefined field. */
export function encodeJson(value: unknown, pretty: boolean): string {
  return pretty ? `${encode(value, "\n")}\n` : encode(value, "");
}

/** As `encodeJson` of a list, each of whose items is made when it is needed. */
export function* encodeJsonList<Item>(
  items: readonly Item[],
  show: (item: Item) => unknown,
  pretty: boolean,
): Steps<Buffer> {
  const [line, inner] = pretty ? ["\n", "\n    "] : ["", ""];
  const text = new TextPieces();
  text.add("[");
  for (const [at, item] of items.entries()) {
    const part = encode(show(item), inner);
    text.add((at > 0 ? "," : "") + inner + part);
    yield 1 + part.length / BYTES_PER_JSON_COST;
  }
  text.add(`${items.length > 0 ? line : ""}]${line}`);
  return yield* text.join();
}

function encode(value: unknown, line: string): string {
  if (typeof value === "string") return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, escaped);
  if (typeof value !== "object" || value === null) return String(value);
  const inner = line && `${line}    `;
  const parts = Array.isArray(value)
    ? value.map((item) => encode(item, inner))
    : Object.entries(value)
        .filter(([, field]) => field !== undefined)
        .map(([name, field]) => `"${name}":${line && " "}${encode(field, inner)}`);
  const content = parts.length === 0 ? "" : inner + parts.join(`,${inner}`) + line;
  return Array.isArray(value) ? `[${content}]` : `{${content}}`;
}

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
