// The fields that a header block can name by an index (RFC 7541, 2.3 and 4).
import { present } from "../../base/assert.js";
import { ErrorCode, Http2Error } from "./protocol.js";

/** Both are latin1: one character for each byte. */
export interface Field {
  readonly name: string;
  readonly value: string;
}

/** Where every table starts. The server never allows more. */
export const TABLE_MAX_BYTES = 4096;

// biome-ignore format: appendix A, in its order
const STATIC_FIELDS: readonly Field[] = [
  ":authority", ":method=GET", ":method=POST", ":path=/", ":path=/index.html", ":scheme=http",
  ":scheme=https", ":status=200", ":status=204", ":status=206", ":status=304", ":status=400", ":status=404",
  ":status=500", "accept-charset", "accept-encoding=gzip, deflate", "accept-language", "accept-ranges",
  "accept", "access-control-allow-origin", "age", "allow", "authorization", "cache-control",
  "content-disposition", "content-encoding", "content-language", "content-length", "content-location",
  "content-range", "content-type", "cookie", "date", "etag", "expect", "expires", "from", "host",
  "if-match", "if-modified-since", "if-none-match", "if-range", "if-unmodified-since", "last-modified",
  "link", "location", "max-forwards", "proxy-authenticate", "proxy-authorization", "range", "referer",
  "refresh", "retry-after", "server", "set-cookie", "strict-transport-security", "transfer-encoding",
  "user-agent", "vary", "via", "www-authenticate",
].map((entry) => {
  const [name = "", value = ""] = entry.split("=");
  return { name, value };
});

export const FIRST_DYNAMIC_INDEX = STATIC_FIELDS.length + 1;

/** What a field counts for, in a table and in a list of headers. */
export function sizeOf({ name, value }: Field): number {
  return name.length + value.length + 32;
}

export class HeaderTable {
  /** Rises whenever an index may have come to mean something else. */
  version = 0;
  /** The newest first. */
  readonly #fields: Field[] = [];
  #bytes = 0;
  #maxBytes = TABLE_MAX_BYTES;

  get bytes(): number {
    return this.#bytes;
  }

  at(index: number): Field {
    const field =
      index < FIRST_DYNAMIC_INDEX ? STATIC_FIELDS[index - 1] : this.#fields[index - FIRST_DYNAMIC_INDEX];
    if (!field) throw new Http2Error(ErrorCode.COMPRESSION, "a header's index is not in the table");
    return field;
  }

  add(field: Field): void {
    this.#fields.unshift(field);
    this.#bytes += sizeOf(field);
    this.#evict();
  }

  resize(maxBytes: number): void {
    if (maxBytes > TABLE_MAX_BYTES) {
      throw new Http2Error(ErrorCode.COMPRESSION, "the header table was made larger than allowed");
    }
    this.#maxBytes = maxBytes;
    this.#evict();
  }

  #evict(): void {
    this.version++;
    while (this.#bytes > this.#maxBytes)
      this.#bytes -= sizeOf(present(this.#fields.pop(), "a table's bytes are its fields'"));
  }
}
