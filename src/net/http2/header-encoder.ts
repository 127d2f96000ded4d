// Writes HPACK (RFC 7541, 6). Fields are encoded ahead of time, and the few that every call repeats are indexed.
import type { ByteQueue } from "./byte-queue.js";
import { FIRST_DYNAMIC_INDEX, sizeOf, TABLE_MAX_BYTES } from "./header-table.js";

const INDEXED = 0x80;
const LITERAL_TO_INDEX = 0x40;
const LITERAL = 0;
const EMPTY_TABLE = 0x20;
/** So that an index fits in one byte. */
const INDEXED_MAX = 64;

export interface EncodedField {
  /** The name and the value, as a literal has them after its first byte. */
  readonly strings: Buffer;
  /** What it takes in the client's table, if it is to go there. */
  readonly tableBytes: number | undefined;
}

export function field(name: string, value: string): EncodedField {
  return { strings: Buffer.from(stringOf(name) + stringOf(value), "latin1"), tableBytes: undefined };
}

/** A constant, which a connection is sent in full only once. */
export function commonField(name: string, value: string): EncodedField {
  return { strings: field(name, value).strings, tableBytes: sizeOf({ name, value }) };
}

function stringOf(text: string): string {
  if (text.length < 0x7f) return String.fromCharCode(text.length) + text;
  let length = "\x7f";
  let rest = text.length - 0x7f;
  for (; rest >= 0x80; rest >>= 7) length += String.fromCharCode(0x80 | (rest & 0x7f));
  return length + String.fromCharCode(rest) + text;
}

/** It never fills the client's table, so nothing is ever evicted. */
export class HeaderEncoder {
  /** The newest first. */
  #indexed: EncodedField[] = [];
  #roomBytes = TABLE_MAX_BYTES;
  #table: "used" | "to empty" | "unused" = "used";

  /** A client that wants a smaller table than the usual one gets none. */
  limitTable(maxBytes: number): void {
    if (maxBytes >= TABLE_MAX_BYTES || this.#table !== "used") return;
    this.#table = "to empty";
    this.#indexed = [];
    this.#roomBytes = 0;
  }

  /** Blocks must reach the client in the order in which they were encoded. */
  encode(fields: readonly EncodedField[], output: ByteQueue): void {
    if (this.#table === "to empty") {
      appendByte(output, EMPTY_TABLE);
      this.#table = "unused";
    }
    for (const each of fields) {
      const place = this.#indexed.indexOf(each);
      if (place >= 0) {
        appendByte(output, INDEXED | (FIRST_DYNAMIC_INDEX + place));
      } else {
        appendByte(output, this.#index(each) ? LITERAL_TO_INDEX : LITERAL);
        output.append(each.strings);
      }
    }
  }

  #index(each: EncodedField): boolean {
    const { tableBytes = Infinity } = each;
    if (tableBytes > this.#roomBytes || this.#indexed.length === INDEXED_MAX) return false;
    this.#roomBytes -= tableBytes;
    this.#indexed.unshift(each);
    return true;
  }
}

function appendByte(output: ByteQueue, byte: number): void {
  const at = output.reserve(1);
  output.bytes[at] = byte;
}
