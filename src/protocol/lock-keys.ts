// The layout of a lock or an election on etcd's API, which `etcdctl lock`, `etcdctl elect` and Go's concurrency
// package use too. Each contender has the key `<name>/<its lease in hex>`, on that lease, and the one created
// first holds the name. Names and keys are strings in whichever encoding the caller uses: the layout is ASCII.

const SEPARATOR = "/";
const CONTENDER_SUFFIX = /\/[0-9a-f]{1,16}$/;
/** The library's value, which may be cut anywhere after its id. */
const VALUE_START = /^\{"id":"((?:[^"\\]|\\.)*)","value":"((?:[^"\\]|\\[^u]|\\u[0-9a-f]{4})*)(")?/;

/** What the library stores in a contender's key. Other programs store what they like. */
export interface ContenderValue {
  readonly id: string;
  readonly value: string;
}

/** What the keys of a name's contenders start with. So do those of names nested under it. */
export function queuePrefix(name: string): string {
  return name + SEPARATOR;
}

/** The last part of the key of this lease's contender. */
export function leaseSuffix(lease: bigint): string {
  return lease.toString(16);
}

export function contenderKey(name: string, lease: bigint): string {
  return queuePrefix(name) + leaseSuffix(lease);
}

/** As `contenderKey`, for a name that need not be text. */
export function contenderKeyBytes(name: Uint8Array, lease: bigint): Buffer {
  return Buffer.concat([name, Buffer.from(contenderKey("", lease))]);
}

/** The name and the suffix that a key would have as a contender's, whatever its lease. */
export function splitKey(key: string): { name: string; suffix: string } | undefined {
  const at = key.lastIndexOf(SEPARATOR);
  return at < 0 ? undefined : { name: key.slice(0, at), suffix: key.slice(at + 1) };
}

/** The name that a key on this lease contends for, if it is a contender's. */
export function contendedName(key: string, lease: bigint): string | undefined {
  const parts = lease === 0n ? undefined : splitKey(key);
  return parts && parts.suffix === leaseSuffix(lease) ? parts.name : undefined;
}

/** Whether a key has the form of a contender's, whatever its lease. */
export function looksLikeContenderKey(key: string): boolean {
  return CONTENDER_SUFFIX.test(key);
}

export function encodeContenderValue({ id, value }: ContenderValue): string {
  return JSON.stringify({ id, value });
}

/** Gives `undefined` for another program's value. */
export function decodeContenderValue(text: string): ContenderValue | undefined {
  try {
    const { id, value } = JSON.parse(text);
    return typeof id === "string" && typeof value === "string" ? { id, value } : undefined;
  } catch {
    return undefined;
  }
}

/** As `decodeContenderValue`, where only the start may have been kept. A value that was cut ends in "…". */
export function decodeContenderValueStart(text: string): ContenderValue | undefined {
  const [, id, value, closed] = VALUE_START.exec(text) ?? [];
  if (id === undefined) return undefined;
  return decodeContenderValue(`{"id":"${id}","value":"${value}${closed ? "" : "…"}"}`);
}
