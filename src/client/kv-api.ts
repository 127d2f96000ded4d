// The public face of the store. `Data` is how keys and values come back: as text or as bytes.
import type { UnavailableError } from "./errors.js";

/** A key and its value, as of one revision. */
export interface Entry<Data = string> {
  readonly key: Data;
  readonly value: Data;
  /** The revision of the put that created the key. */
  readonly createRevision: bigint;
  /** The revision of its last put. */
  readonly modRevision: bigint;
  /** How many puts the key has had since it was created. Consul does not count them. */
  readonly version: bigint | undefined;
}

/** What every request takes. */
export interface RequestOptions {
  /** Ends the wait. A write that has been sent may still take effect. */
  readonly signal?: AbortSignal | undefined;
}

/** For `get` and `list`. */
export interface ReadOptions extends RequestOptions {
  /** Reads the store as it was at this revision. Default: now. */
  readonly revision?: bigint | undefined;
}

/** For reading a prefix in pages. */
export interface ListOptions extends ReadOptions {
  /** The most entries to return. Default: all. */
  readonly limit?: number | undefined;
  /** Starts after this key. With the last listing's `revision`, it continues that listing. */
  readonly after?: string | Uint8Array | undefined;
}

/** The keys under a prefix, or one page of them. */
export interface Listing<Data = string> {
  /** In the byte order of their keys. */
  readonly entries: Entry<Data>[];
  /** The one revision at which every entry was read. */
  readonly revision: bigint;
  /** Whether `limit` left entries out. */
  readonly more: boolean;
}

/** For `delete`. */
export interface DeleteOptions extends RequestOptions {
  /** Deletes every key that starts with the given one. */
  readonly prefix?: boolean | undefined;
}

/** Compares one field of a key. The numbers of a missing key are 0n, and no test of its value holds. */
export type Comparison = {
  readonly key: string | Uint8Array;
  /** Default: "=". The stored field stands on the left. */
  readonly operator?: "=" | "!=" | "<" | ">" | undefined;
} & (
  | { readonly value: string | Uint8Array }
  | { readonly version: bigint }
  | { readonly createRevision: bigint }
  | { readonly modRevision: bigint }
);

/** One step of a transaction. */
export type Operation =
  | { readonly get: string | Uint8Array }
  | { readonly put: string | Uint8Array; readonly value: string | Uint8Array }
  | { readonly delete: string | Uint8Array; readonly prefix?: boolean | undefined };

/** In one step: runs `success` if every comparison holds, and otherwise `failure`. */
export interface Transaction {
  readonly compare?: readonly Comparison[] | undefined;
  readonly success?: readonly Operation[] | undefined;
  readonly failure?: readonly Operation[] | undefined;
}

/** What a transaction did. */
export interface TransactionResult<Data = string> {
  /** Whether every comparison held, so that `success` ran. */
  readonly succeeded: boolean;
  readonly revision: bigint;
  /** One for each operation that ran: `entry` for a get that found its key, `deleted` for a delete. */
  readonly results: { readonly entry?: Entry<Data>; readonly deleted?: bigint }[];
}

/** What to watch, from when, and whom to tell of outages. */
export interface WatchOptions<Data = string> {
  /** Watches every key that starts with the given one. */
  readonly prefix?: boolean | undefined;
  /** The first revision to report. Default: the next one after iteration begins. */
  readonly fromRevision?: bigint | undefined;
  /** Ends the iteration, without an error. */
  readonly signal?: AbortSignal | undefined;
  /** Called once per outage. The watch goes on, and catches up when the outage is over. */
  readonly onStale?: ((error: UnavailableError) => void) | undefined;
  /**
   * On an engine with no watch history: called with the present state when changes may have been missed.
   * The events that lead to that state follow. Default: one process warning for each watch.
   */
  onGap?(present: Listing<Data>): void;
}

/** One change to one key. Those of one transaction share a revision. */
export type WatchEvent<Data = string> =
  | { readonly type: "put"; readonly key: Data; readonly value: Data; readonly revision: bigint }
  | { readonly type: "delete"; readonly key: Data; readonly value?: undefined; readonly revision: bigint };

/** Reads are linearizable. A write that may have been sent is never sent again. */
export interface KeyValueStore<Data = string> {
  /** The same store, returning keys and values as bytes instead of UTF-8 text. */
  readonly bytes: KeyValueStore<Uint8Array>;
  /** Resolves to `undefined` if there is no such key. */
  get(key: string | Uint8Array, options?: ReadOptions): Promise<Entry<Data> | undefined>;
  /** Reads the keys that start with `prefix`, all at one revision. */
  list(prefix: string | Uint8Array, options?: ListOptions): Promise<Listing<Data>>;
  /** Creates or replaces a key, and resolves once that is durable. */
  put(
    key: string | Uint8Array,
    value: string | Uint8Array,
    options?: RequestOptions,
  ): Promise<{ readonly revision: bigint }>;
  /** Resolves to how many keys were deleted. A missing key is no error. */
  delete(
    key: string | Uint8Array,
    options?: DeleteOptions,
  ): Promise<{ readonly deleted: bigint; readonly revision: bigint }>;
  /** A failed comparison is a result, not an error, and does not end a tenure. */
  transaction(transaction: Transaction, options?: RequestOptions): Promise<TransactionResult<Data>>;
  /** Yields every change in order, with no gap or repeat, or throws `CompactedError`. But see `onGap`. */
  watch(key: string | Uint8Array, options?: WatchOptions<Data>): AsyncIterableIterator<WatchEvent<Data>>;
}
