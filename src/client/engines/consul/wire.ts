// The part of Consul's KV API that the engine uses.
import { RequestError } from "../../errors.js";
import type { Request, Response } from "./transport.js";
import { denial, shown } from "./verdict.js";

/** One key, or all that start with it. */
export interface Span {
  readonly key: string;
  readonly prefix: boolean;
}

export interface Stored {
  readonly key: string;
  readonly value: Uint8Array;
  readonly createRevision: bigint;
  readonly modRevision: bigint;
  readonly lockIndex: bigint;
  readonly flags?: bigint;
  /** The session that holds it. */
  readonly session: string | undefined;
}

export interface Snapshot {
  readonly entries: readonly Stored[];
  /** No entry of the span changed after this and before the read. */
  readonly index: bigint;
}

export interface Operation {
  readonly Verb:
    | "check-index"
    | "check-not-exists"
    | "check-session"
    | "get-tree"
    | "set"
    | "lock"
    | "delete"
    | "delete-tree";
  readonly Key: string;
  readonly Value?: Uint8Array;
  readonly Session?: string;
  readonly Index?: bigint;
  readonly Flags?: bigint;
}

/** If it was rolled back, `refused` has the first operation that failed. */
export interface Committed {
  readonly results: readonly Stored[];
  readonly refused?: { readonly at: number; readonly why: string };
}

interface StoredJson {
  readonly Key: string;
  readonly Value: string | null;
  readonly Session?: string;
  readonly CreateIndex: string;
  readonly ModifyIndex: string;
  readonly LockIndex: string;
  readonly Flags?: string;
}

/** Indexes and flags come out as strings, which keeps all their 64 bits. The caller names the shape that Consul gives. */
export function parse<Shape>({ status, body }: Response): Shape {
  try {
    return JSON.parse(body.replace(/("(?:(?:Create|Modify|Lock)Index|Flags)":\s*)(\d+)/g, '$1"$2"'));
  } catch {
    throw notConsul(status, body);
  }
}

export function indexOf({ index, status, body }: Response): bigint {
  if (index === undefined) throw notConsul(status, body);
  return index;
}

function notConsul(status: number, body: string): RequestError {
  return new RequestError(
    `the endpoint does not answer as Consul's HTTP API does (status ${status}: ${JSON.stringify(shown(body))})`,
  );
}

export function readRequest({ key, prefix }: Span, query = ""): Request {
  const path = key.split("/").map(encodeURIComponent).join("/");
  return { method: "GET", path: `kv/${path}?consistent${prefix ? "&recurse" : ""}${query}` };
}

export function snapshotOf(response: Response): Snapshot {
  const index = indexOf(response);
  return { index, entries: response.status === 404 ? [] : parse<StoredJson[]>(response).map(storedOf) };
}

export function transactionRequest(operations: readonly Operation[]): Request {
  const encode = ({ Value, Index = 0n, Flags = 0n, ...rest }: Operation): string => {
    const fields = JSON.stringify({ ...rest, Value: Value && Buffer.from(Value).toString("base64") });
    return `{"KV":{"Index":${Index},"Flags":${Flags},${fields.slice(1)}}`;
  };
  return { method: "PUT", path: "txn?consistent", body: `[${operations.map(encode).join()}]` };
}

export function committedOf(operations: readonly Operation[], response: Response): Committed {
  type Json = { Results: { KV: StoredJson }[] | null; Errors: { OpIndex: number; What: string }[] | null };
  const { Results, Errors } = parse<Json>(response);
  const denied = Errors?.find(({ What }) => /Permission denied|ACL not found/.test(What));
  if (denied) throw denial(`the key ${JSON.stringify(operations[denied.OpIndex]?.Key)}`, shown(denied.What));
  const [first] = Errors ?? [];
  if (first) return { results: [], refused: { at: first.OpIndex, why: shown(first.What) } };
  if (response.status !== 200) throw notConsul(response.status, response.body);
  return { results: (Results ?? []).map(({ KV }) => storedOf(KV)) };
}

/** Fails a transaction unless the key is still as it was read. */
export function unchanged(Key: string, entry: Stored | undefined): Operation {
  return entry ? { Verb: "check-index", Key, Index: entry.modRevision } : { Verb: "check-not-exists", Key };
}

function storedOf(json: StoredJson): Stored {
  return {
    key: json.Key,
    value: Buffer.from(json.Value ?? "", "base64"),
    createRevision: BigInt(json.CreateIndex),
    modRevision: BigInt(json.ModifyIndex),
    lockIndex: BigInt(json.LockIndex),
    flags: BigInt(json.Flags ?? 0),
    session: json.Session || undefined,
  };
}
