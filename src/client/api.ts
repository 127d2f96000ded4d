/// <reference lib="esnext.disposable" preserve="true" />
// The public face of elections and locks. Every duration is in milliseconds.
import type { Access } from "../protocol/access.js";
import type { UnavailableError } from "./errors.js";
import type { KeyValueStore, RequestOptions } from "./kv-api.js";

/** How to reach the servers, and how long to try. */
export interface ConnectOptions extends Access {
  /** How long connecting, and each later request, may take with all its retries. Default: 10,000. */
  readonly timeout?: number | undefined;
  /** Ends the attempt to connect. It has no effect afterwards. */
  readonly signal?: AbortSignal | undefined;
}

/** What the engine under a client can do. */
export interface Capabilities {
  /** Waiters are served in the order in which they came. */
  readonly fairQueue: boolean;
  /** `kv` and the fenced `tenure.kv` work. */
  readonly kv: boolean;
  /** A watch sees every change, and can start in the past. */
  readonly watchHistory: boolean;
  /** The least `ttl` that it accepts. */
  readonly minTtl: number;
  /** The greatest `ttl` that it accepts. */
  readonly maxTtl: number;
}

/** What `connect` gives. One serves any number of elections and locks, and fails over by itself. */
export interface Client extends AsyncDisposable {
  readonly capabilities: Capabilities;
  /** The store, unfenced. */
  readonly kv: KeyValueStore;
  /** Makes a handle, and sends nothing. An election and a lock of one name exclude each other. */
  election(name: string, options?: CandidateOptions): Election;
  /** Waits for the lock. Rejects with `CandidacyEndedError` if it loses its place in the queue. */
  lock(name: string, options?: LockOptions): Promise<Tenure>;
  /** Takes the lock if it is free, and otherwise resolves to `undefined`. */
  tryLock(name: string, options?: Omit<LockOptions, "onWait">): Promise<Tenure | undefined>;
  /** Ends every run, wait and watch, resigns what is held, and disconnects. */
  close(): Promise<void>;
}

/** Who contends for an election or a lock, and on what terms. */
export interface CandidateOptions {
  /** Names this contender to others. Give no two live contenders the same. Default: a unique one. */
  readonly id?: string | undefined;
  /** Shown to others, such as an address. Default: empty. */
  readonly value?: string | undefined;
  /** How long others must wait if this process dies or is cut off. Default: 10,000. */
  readonly ttl?: number | undefined;
  /** How long the end of a tenure waits for the `leader` callback and deferred work. Default: 10,000. */
  readonly cleanupTimeout?: number | undefined;
  /** First removes older keys with the same `id`. Safe only if their process is known to be dead. */
  readonly replaceStale?: boolean | undefined;
}

/** A contender for a lock, and how it waits. */
export interface LockOptions extends CandidateOptions {
  /** Ends the wait, with the signal's reason. It does not release a lock that was won. */
  readonly signal?: AbortSignal | undefined;
  /** Called once, with the present holder, if the lock is taken. */
  readonly onWait?: ((holder: Holder) => void) | undefined;
}

/** Whoever leads an election or holds a lock. */
export interface Holder {
  readonly id: string;
  readonly value: string;
  readonly token: bigint;
}

/** One unbroken hold on an election or a lock. Every win is a new one. */
export interface Tenure extends Holder, AsyncDisposable {
  /** The name of the election or lock. */
  readonly name: string;
  /** Where the engine records this tenure. */
  readonly key: string;
  /** The fencing token: greater than that of any earlier holder. */
  readonly token: bigint;
  /** Aborts once, on loss or when resigning begins. Its reason is a `TenureEndedError`. */
  readonly signal: AbortSignal;
  /** Reads the clock, so it is right even after a blocked event loop. Once false, it stays false. */
  readonly held: boolean;
  /** How long the tenure lasts if no further renewal succeeds. Reads the clock; 0 once ended. */
  readonly remainingMs: number;
  /** The store, fenced: a request is refused unless this tenure still stands. */
  readonly kv: KeyValueStore;
  /** Adds work that starts when `signal` aborts, and is awaited before letting go. */
  defer(cleanup: () => unknown): void;
  /** Calls back after each acknowledged renewal. Returns a function that unsubscribes. */
  onRenew(listener: () => void): () => void;
  /**
   * Aborts `signal`, awaits cleanup and lets go. Never rejects. Letting go also waits for a running
   * `leader` callback, so while one runs this resolves at once, and the callback may await it.
   */
  release(): Promise<void>;
}

/** What to do while leading, and while someone else does. */
export interface RunOptions {
  /** Called once per tenure. Returning keeps the tenure; throwing resigns it. */
  leader(tenure: Tenure): unknown;
  /** Called once per tenure of someone else. `signal` aborts when that one is over, or the run is. */
  follower?: ((leader: Holder, signal: AbortSignal) => unknown) | undefined;
  /** Told of failed callbacks and of outages. The run goes on. Default: a process warning. */
  onError?: ((error: unknown) => void) | undefined;
  /** Resigns and ends the run. */
  signal?: AbortSignal | undefined;
}

/** How to follow an election without campaigning. */
export interface ObserveOptions {
  /** Ends the iteration, without an error. */
  readonly signal?: AbortSignal | undefined;
  /** Also yields `undefined` whenever nobody leads. */
  readonly vacancies?: boolean | undefined;
  /** Called once per outage: until it is over, the last leader yielded may be out of date. */
  readonly onStale?: ((error: UnavailableError) => void) | undefined;
}

/** One contender's handle on a named election. Disposing of it ends its run. */
export interface Election extends AsyncDisposable {
  readonly name: string;
  readonly id: string;
  /** Campaigns again and again. Resolves once `signal`, disposal or `close()` has ended the run. */
  run(options: RunOptions): Promise<void>;
  /** Gives up the present tenure, if any; the run then queues again. Do not await it inside `leader`. */
  resign(): Promise<void>;
  /** Reads who leads now. */
  leader(options?: RequestOptions): Promise<Holder | undefined>;
  /** Yields the present leader and each later one, without campaigning. */
  observe(options?: ObserveOptions & { vacancies?: false | undefined }): AsyncIterableIterator<Holder>;
  observe(options: ObserveOptions): AsyncIterableIterator<Holder | undefined>;
}
