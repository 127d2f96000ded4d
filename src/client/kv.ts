import { aBigint, aBoolean, aCount, aFunction, aSignal, checkOptions, someData } from "./checks.js";
import { type Context, guarded } from "./context.js";
import type { Keys, Outcome, Plan, Step, StepResult, Store } from "./engine.js";
import type {
  DeleteOptions,
  Entry,
  KeyValueStore,
  Listing,
  ListOptions,
  ReadOptions,
  RequestOptions,
  Transaction,
  TransactionResult,
  WatchEvent,
  WatchOptions,
} from "./kv-api.js";
import { LeaseEndedError } from "./lease.js";
import { bytesOf, keysOf, planOf, putStep } from "./plan.js";
import { iterateUntil, type MaybeSignal, Scope, type Signal } from "./signals.js";

const PAGE_MAX_ENTRIES = 256;
const aRevision = aBigint(1n);

/** The tenure that a store is bound to. */
interface Fence {
  readonly signal: Signal;
  /** Later than `signal` if the tenure was resigned, since its cleanup may still write. */
  readonly leaseEnded: Signal;
  /** Reads the clock, and throws if the tenure is over. */
  check(): void;
}

export function textOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
}

export function textStore(context: Context, store: Store, fence?: Fence): KeyValueStore {
  return new StoreView(context, store, fence, textOf);
}

function revisionOnly({ revision }: Outcome): { revision: bigint } {
  return { revision };
}

/** The bytes of its keys and values. */
function sizeOf(request: Plan | Step): number {
  if ("type" in request) return request.key.length + (request.type === "put" ? request.value.length : 0);
  let bytes = 0;
  for (const { key, field, operand } of request.compare)
    bytes += key.length + (field === "value" ? operand.length : 0);
  for (const step of [...request.success, ...request.failure]) bytes += sizeOf(step);
  return bytes;
}

class StoreView<Data> implements KeyValueStore<Data> {
  readonly #context: Context;
  readonly #store: Store;
  readonly #fence: Fence | undefined;
  readonly #decode: (bytes: Uint8Array) => Data;

  constructor(context: Context, store: Store, fence: Fence | undefined, decode: (bytes: Uint8Array) => Data) {
    this.#context = context;
    this.#store = store;
    this.#fence = fence;
    this.#decode = decode;
  }

  get bytes(): KeyValueStore<Uint8Array> {
    // Copies, so that one small value does not keep a whole response in memory.
    return new StoreView(this.#context, this.#store, this.#fence, (bytes) => new Uint8Array(bytes));
  }

  async get(key: string | Uint8Array, options: ReadOptions = {}): Promise<Entry<Data> | undefined> {
    checkOptions("get()", options, { revision: aRevision, signal: aSignal });
    const { revision, signal } = options;
    const { entries: [entry] = [] } = await this.#step(
      { type: "get", ...keysOf("get()", key), revision },
      signal,
    );
    return entry && this.#entry(entry);
  }

  async list(prefix: string | Uint8Array, options: ListOptions = {}): Promise<Listing<Data>> {
    checkOptions("list()", options, { limit: aCount, after: someData, revision: aRevision, signal: aSignal });
    const keys = keysOf("list()", prefix, true);
    const entries: Entry<Data>[] = [];
    let after = options.after === undefined ? undefined : bytesOf("after", options.after);
    let { revision } = options;
    // Pages can share a revision only where there is history.
    const pageEntries = this.#context.engine.capabilities.watchHistory ? PAGE_MAX_ENTRIES : Infinity;
    for (;;) {
      const limit = Math.min(pageEntries, (options.limit ?? Infinity) - entries.length);
      const page = await this.#step({ type: "get", ...keys, after, limit, revision }, options.signal);
      revision ??= page.revision;
      for (const entry of page.entries ?? []) {
        entries.push(this.#entry(entry));
        after = entry.key;
      }
      if (!page.more || entries.length === options.limit)
        return { entries, revision, more: page.more ?? false };
    }
  }

  async put(
    key: string | Uint8Array,
    value: string | Uint8Array,
    options: RequestOptions = {},
  ): Promise<{ revision: bigint }> {
    checkOptions("put()", options, { signal: aSignal });
    // Not awaited: a suspended function would double what a waiting put costs.
    return this.#send(putStep(key, value), options.signal).then(revisionOnly);
  }

  async delete(
    key: string | Uint8Array,
    options: DeleteOptions = {},
  ): Promise<{ deleted: bigint; revision: bigint }> {
    checkOptions("delete()", options, { prefix: aBoolean, signal: aSignal });
    const keys = keysOf("delete()", key, options.prefix);
    const { deleted = 0n, revision } = await this.#step({ type: "delete", ...keys }, options.signal);
    return { deleted, revision };
  }

  async transaction(
    transaction: Transaction,
    options: RequestOptions = {},
  ): Promise<TransactionResult<Data>> {
    checkOptions("transaction()", options, { signal: aSignal });
    const { succeeded, revision, results } = await this.#send(planOf(transaction), options.signal);
    return {
      succeeded,
      revision,
      results: results.map(({ entries: [entry] = [], deleted }) => ({
        ...(entry && { entry: this.#entry(entry) }),
        ...(deleted !== undefined && { deleted }),
      })),
    };
  }

  watch(key: string | Uint8Array, options: WatchOptions<Data> = {}): AsyncIterableIterator<WatchEvent<Data>> {
    checkOptions("watch()", options, {
      prefix: aBoolean,
      fromRevision: aRevision,
      signal: aSignal,
      onStale: aFunction,
      onGap: aFunction,
    });
    const keys = keysOf("watch()", key, options.prefix);
    // A fenced watch ends with its tenure, which `close()` ends too, and says so by throwing.
    const closing = this.#fence ? undefined : this.#context.closing;
    closing?.throwIfAborted();
    return iterateUntil([options.signal, closing], (signal) => this.#events(keys, options, signal));
  }

  async *#events(keys: Keys, options: WatchOptions<Data>, stop: Signal): AsyncGenerator<WatchEvent<Data>> {
    const signal = new Scope(stop, this.#fence?.signal);
    try {
      const fromRevision = options.fromRevision ?? (await this.#nextRevision(keys, signal));
      const events = this.#store.watch(keys, fromRevision, {
        signal,
        onStale: (error) => void guarded(() => options.onStale?.(error), this.#context.warn),
        onGap: this.#gapListener(keys, options),
      });
      for await (const event of events) {
        this.#fence?.check();
        const key = this.#decode(event.key);
        yield event.type === "put" ? { ...event, key, value: this.#decode(event.value) } : { ...event, key };
      }
    } finally {
      signal.abort();
    }
  }

  async #nextRevision(keys: Keys, signal: Signal): Promise<bigint> {
    if (!this.#context.engine.capabilities.watchHistory) return 0n;
    return (await this.#step({ type: "get", ...keys, limit: 1 }, signal)).revision + 1n;
  }

  #gapListener({ key }: Keys, { onGap }: WatchOptions<Data>): (present: Listing<Uint8Array>) => void {
    const { warn } = this.#context;
    let warned = false;
    return (present) => {
      this.#fence?.check();
      if (onGap) {
        const entries = present.entries.map((entry) => this.#entry(entry));
        void guarded(() => onGap({ ...present, entries }), warn);
      } else if (!warned) {
        warned = true;
        const what = `the watch of ${JSON.stringify(textOf(key))} may have missed changes`;
        warn(new Error(`${what}, as this engine keeps no history; pass onGap to be told each time`));
      }
    };
  }

  async #step(step: Step, signal: MaybeSignal): Promise<StepResult & { revision: bigint }> {
    const { results, revision } = await this.#send(step, signal);
    return { ...results[0], revision };
  }

  #send(request: Plan | Step, signal: MaybeSignal): Promise<Outcome> {
    const fence = this.#fence;
    fence?.check();
    const start = (): Promise<Outcome> => {
      fence?.check();
      const plan = "type" in request ? { compare: [], success: [request], failure: [] } : request;
      return this.#store.transact(plan, signal);
    };
    const outcome = this.#context.queue.run(sizeOf(request), start, signal, fence?.leaseEnded);
    if (!fence) return outcome;
    return outcome.catch((error) => {
      if (error instanceof LeaseEndedError) fence.check();
      throw error;
    });
  }

  #entry(entry: Entry<Uint8Array>): Entry<Data> {
    const { key, value, createRevision, modRevision, version } = entry;
    return { key: this.#decode(key), value: this.#decode(value), createRevision, modRevision, version };
  }
}
