// Turns a header block into a request's head or trailers, by the rules of RFC 9113, 8.2 and 8.3.
import { HeaderDecoder } from "./header-decoder.js";
import { type Field, sizeOf } from "./header-table.js";

const PSEUDO_HEADERS = new Set([":method", ":scheme", ":path", ":authority"]);
const HTTP1_HEADERS = new Set([
  "connection",
  "keep-alive",
  "proxy-connection",
  "transfer-encoding",
  "upgrade",
]);
/** No colon, so no client can send a name that the server gives a meaning of its own. */
const NAME = /^[!-9;-@[-~]+$/;
const BAD_VALUE = /[\0\r\n]|^[ \t]|[ \t]$/;
const LENGTH = /^\d{1,15}$/;
const REMEMBERED_MAX_BYTES = 2048;

export interface RequestHead {
  /** By name. A name that came more than once has a list. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly listBytes: number;
  readonly contentLength: number | undefined;
}

export type Head = RequestHead | "trailers" | "malformed" | "too large";

/** A client mostly repeats its last block, and then gets the very same head without any decoding. */
export class HeadReader {
  readonly #decoder: HeaderDecoder;
  #last: { readonly block: Uint8Array; readonly head: RequestHead } | undefined;

  constructor(listMaxBytes: number) {
    this.#decoder = new HeaderDecoder(listMaxBytes);
  }

  read(bytes: Buffer, start: number, end: number): Head {
    if (this.#last && isSame(this.#last.block, bytes, start, end)) return this.#last.head;
    const { version } = this.#decoder.table;
    const fields = this.#decoder.decode(bytes, start, end);
    const head = fields ? headOf(fields) : "too large";
    // A block that changes the table means something else the next time, and so may the one before it.
    const repeatable =
      this.#decoder.table.version === version &&
      typeof head !== "string" &&
      Math.max(head.listBytes, end - start) <= REMEMBERED_MAX_BYTES;
    this.#last = repeatable ? { block: copyOf(bytes, start, end), head } : undefined;
    return head;
  }
}

function isSame(block: Uint8Array, bytes: Buffer, start: number, end: number): boolean {
  if (block.length !== end - start) return false;
  for (let at = 0; at < block.length; at++) if (block[at] !== bytes[start + at]) return false;
  return true;
}

/** Not from Node's pool, of which it would keep a whole slab alive. */
function copyOf(bytes: Buffer, start: number, end: number): Uint8Array {
  return new Uint8Array(bytes.subarray(start, end));
}

function headOf(fields: readonly Field[]): Head {
  const headers: Record<string, string | string[] | undefined> = Object.create(null);
  let listBytes = 0;
  let pseudoHeaders = 0;
  let pastPseudoHeaders = false;
  for (const field of fields) {
    const { name, value } = field;
    const earlier = headers[name];
    if (BAD_VALUE.test(value)) return "malformed";
    if (PSEUDO_HEADERS.has(name)) {
      if (pastPseudoHeaders || earlier !== undefined) return "malformed";
      pseudoHeaders++;
    } else {
      if (!NAME.test(name) || HTTP1_HEADERS.has(name)) return "malformed";
      if (name === "te" && value !== "trailers") return "malformed";
      pastPseudoHeaders = true;
    }
    if (Array.isArray(earlier)) earlier.push(value);
    else headers[name] = earlier === undefined ? value : [earlier, value];
    listBytes += sizeOf(field);
  }
  if (pseudoHeaders === 0) return "trailers";
  // `:authority` is not judged: etcdctl 3.4 puts a whole URL there.
  if (!headers[":method"] || !headers[":scheme"] || !headers[":path"]) return "malformed";
  const length = headers["content-length"];
  if (length !== undefined && !LENGTH.test(String(length))) return "malformed";
  return { headers, listBytes, contentLength: length === undefined ? undefined : Number(length) };
}
