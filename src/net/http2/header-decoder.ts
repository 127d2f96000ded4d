// Reads HPACK (RFC 7541, 5 and 6).
import { type Field, HeaderTable, sizeOf } from "./header-table.js";
import { decodeHuffman } from "./huffman.js";
import { ErrorCode, Http2Error } from "./protocol.js";

/** Four bytes after the prefix hold 2²⁸, which is more than any index or length can be. */
const INTEGER_MAX_SHIFT = 21;
const NO_BLOCK: Buffer = Buffer.alloc(0);

export class HeaderDecoder {
  readonly table = new HeaderTable();
  #bytes = NO_BLOCK;
  #at = 0;
  #end = 0;

  constructor(private readonly listMaxBytes: number) {}

  /** Returns nothing if the list is too large. It still reads it all, so that the table stays in step. */
  decode(bytes: Buffer, start: number, end: number): Field[] | undefined {
    this.#bytes = bytes;
    this.#at = start;
    this.#end = end;
    const fields: Field[] = [];
    let listBytes = 0;
    while (this.#at < end) {
      const first = bytes[this.#at] ?? 0;
      if ((first & 0xe0) === 0x20) {
        if (listBytes > 0) throw new Http2Error(ErrorCode.COMPRESSION, "a table's size came after a header");
        this.table.resize(this.#integer(5));
        continue;
      }
      const field = this.#field(first);
      listBytes += sizeOf(field);
      if (listBytes <= this.listMaxBytes) fields.push(field);
    }
    this.#bytes = NO_BLOCK;
    return listBytes <= this.listMaxBytes ? fields : undefined;
  }

  #field(first: number): Field {
    if (first & 0x80) return this.table.at(this.#integer(7));
    const indexed = (first & 0x40) !== 0;
    const index = this.#integer(indexed ? 6 : 4);
    const field = { name: index === 0 ? this.#string() : this.table.at(index).name, value: this.#string() };
    if (indexed) this.table.add(field);
    return field;
  }

  #string(): string {
    const huffman = (this.#bytes[this.#at] ?? 0) & 0x80;
    const start = this.#advance(this.#integer(7));
    return huffman
      ? decodeHuffman(this.#bytes, start, this.#at)
      : this.#bytes.toString("latin1", start, this.#at);
  }

  #integer(prefixBits: number): number {
    const prefixMax = (1 << prefixBits) - 1;
    let value = this.#byte() & prefixMax;
    if (value < prefixMax) return value;
    for (let shift = 0; shift <= INTEGER_MAX_SHIFT; shift += 7) {
      const byte = this.#byte();
      value += (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw new Http2Error(ErrorCode.COMPRESSION, "a number in a header block is too long");
  }

  #byte(): number {
    return this.#bytes[this.#advance(1)] ?? 0;
  }

  /** Returns where the bytes that it passed begin. */
  #advance(count: number): number {
    if (count > this.#end - this.#at)
      throw new Http2Error(ErrorCode.COMPRESSION, "a header block is cut short");
    this.#at += count;
    return this.#at - count;
  }
}
