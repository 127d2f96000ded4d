// What elections, locks and `kv` need from the system that they run on. Input is checked above this line.
import type { Capabilities, Holder } from "./api.js";
import type { UnavailableError } from "./errors.js";
import type { Entry, Listing, WatchEvent } from "./kv-api.js";
import type { Lease } from "./lease.js";
import type { MaybeSignal, Signal } from "./signals.js";

export interface Engine {
  readonly capabilities: Capabilities;
  /** Throws `UnsupportedError` from every method if the engine has no `kv`. */
  readonly store: Store;
  /** Throws if an election or lock cannot have this name here. */
  checkName?(name: string): void;
  /**
   * Resolves to a win that the server has confirmed, or to `undefined` if it would have to wait and
   * may not. Whatever else happens, it leaves nothing behind that outlives the TTL.
   */
  campaign(campaign: Campaign): Promise<Win | undefined>;
  holder(name: string, signal: MaybeSignal): Promise<Holder | undefined>;
  /** Yields the holder now and whenever it may have changed, through any outage, until the signal aborts. */
  holders(name: string, following: Following): AsyncIterable<Holder | undefined>;
  /** Fails what is in flight, and leaves no socket or timer. */
  close(): void;
}

export interface Campaign {
  readonly name: string;
  readonly id: string;
  readonly value: string;
  readonly ttlMs: number;
  readonly replaceStale: boolean;
  readonly wait: boolean;
  readonly onWait?: ((holder: Holder) => void) | undefined;
  /** Ends the campaign, but not a win. */
  readonly signal: Signal;
}

export interface Win {
  readonly key: string;
  readonly token: bigint;
  /** The engine ends it as soon as it learns of a loss. */
  readonly lease: Lease;
  /** Sends nothing once the lease has ended, and ends the lease when the server refuses the fence. */
  readonly store: Store;
  /** Lets the next contender in, once the lease has ended. Waits a bounded time and never rejects. */
  release(): Promise<void>;
}

export interface Following {
  readonly signal: Signal;
  readonly onStale?: ((error: UnavailableError) => void) | undefined;
}

export interface Watching extends Following {
  /** With no history: changes may have been missed, and this is the present state. */
  readonly onGap?: ((present: Listing<Uint8Array>) => void) | undefined;
}

export interface Store {
  transact(plan: Plan, signal: MaybeSignal): Promise<Outcome>;
  /** With no history, a `fromRevision` of 0 means from now on. */
  watch(keys: Keys, fromRevision: bigint, watching: Watching): AsyncIterable<WatchEvent<Uint8Array>>;
}

/** One key, or all that start with it. */
export interface Keys {
  readonly key: Uint8Array;
  readonly prefix: boolean;
}

export type Condition = { readonly key: Uint8Array; readonly operator: "=" | "!=" | "<" | ">" } & (
  | { readonly field: "value"; readonly operand: Uint8Array }
  | { readonly field: "version" | "createRevision" | "modRevision"; readonly operand: bigint }
);

export interface Read extends Keys {
  readonly type: "get";
  readonly after?: Uint8Array | undefined;
  readonly limit?: number;
  readonly revision?: bigint | undefined;
}

export type Step =
  | Read
  | { readonly type: "put"; readonly key: Uint8Array; readonly value: Uint8Array }
  | ({ readonly type: "delete" } & Keys);

export interface Plan {
  readonly compare: readonly Condition[];
  readonly success: readonly Step[];
  readonly failure: readonly Step[];
}

export interface StepResult {
  readonly entries?: readonly Entry<Uint8Array>[];
  readonly more?: boolean;
  readonly deleted?: bigint;
}

export interface Outcome {
  readonly succeeded: boolean;
  readonly revision: bigint;
  readonly results: readonly StepResult[];
}
