// What the patterns and `kv` need from the system that they run on. Input is checked above this line.
import type { Capabilities, ConnectOptions, Holder } from "./api.js";
import type { UnavailableError } from "./errors.js";
import type { Entry, Listing, WatchEvent } from "./kv-api.js";
import type { Lease } from "./lease.js";
import type { Runtime } from "./runtime.js";
import type { MaybeSignal, Signal } from "./signals.js";

export const TIMEOUT_DEFAULT_MS = 10_000;

/** What `connect` hands to an engine's `open`. */
export interface EngineSettings extends Runtime {
  /** As written, and at least one. All are of this engine, and none has credentials in it. */
  readonly endpoints: readonly string[];
  /** Their types are checked. An engine refuses those that it has no use for. */
  readonly options: ConnectOptions;
  /** Takes the failures that have no caller to go to. */
  warn(error: unknown): void;
}

/** Supplies leases, claims on a lease, and a store. patterns/campaign.ts says in which order they are used. */
export interface Engine {
  readonly capabilities: Capabilities;
  /** False where a lease is part of its one claim, so that a grant sends nothing and has no `lease`. */
  readonly separateLeases: boolean;
  /** How many campaigns that may wait can be between their start and their place in a queue. Default: any. */
  readonly joiningMax?: number;
  /** Throws `UnsupportedError` from every method if the engine has no `kv`. */
  readonly store: Store;
  /** Throws if an election or lock cannot have this name here. */
  checkName?(name: string): void;
  /** If it rejects, it leaves nothing behind that outlives the TTL. */
  grant(request: GrantRequest): Promise<Grant>;
  holder(name: string, signal: MaybeSignal): Promise<Holder | undefined>;
  /** Yields the holder now and whenever it may have changed, through any outage, until the signal aborts. */
  holders(name: string, following: Following): AsyncIterable<Holder | undefined>;
  /** Fails what is in flight, and leaves no socket or timer. */
  close(): void;
}

export interface GrantRequest {
  /** What the lease is for, to label it where the server shows one. */
  readonly name: string;
  readonly ttlMs: number;
  /** Ends the request, but not the lease. */
  readonly signal: Signal;
}

/** A lease on the server, and the claims that stand on it. It is never used again once it has ended. */
export interface Grant {
  /** Already being renewed. */
  readonly lease?: Lease;
  /** Sends nothing yet. */
  claim(request: ClaimRequest): Claim;
  /** Withdraws the claims, held or not, and so lets the next contenders in. Call it once the lease has ended. */
  revoke(): Promise<void>;
}

/** Who asks for exclusive use of which name. */
export interface ClaimRequest {
  readonly name: string;
  readonly id: string;
  readonly value: string;
}

/** One contender for one name. Its methods are called in this order, each at most once. */
export interface Claim {
  readonly key: string;
  /** Takes a place at the back of the name's queue. Only an engine with `fairQueue` has it. */
  join?(signal: Signal): Promise<void>;
  /** Keeps earlier claims with the same id from holding this one up. */
  evictStale(signal: Signal): Promise<void>;
  /** Resolves once the server has confirmed the claim as the holder, or to `undefined` if it may not wait. */
  acquire(options: AcquireOptions): Promise<HeldClaim | undefined>;
}

export interface AcquireOptions {
  readonly wait: boolean;
  /** To be called when the claim has to wait for a holder. Only the first call counts. */
  readonly onWait: ((holder: Holder) => void) | undefined;
  /** Aborts when the campaign is over, won or not. */
  readonly signal: Signal;
}

export interface HeldClaim {
  readonly token: bigint;
  /** The engine ends it as soon as it learns of a loss. */
  readonly lease: Lease;
  /** Sends nothing once the lease has ended, and ends the lease when the server refuses the fence. */
  readonly store: Store;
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
