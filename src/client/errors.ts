import { formatDuration } from "../base/duration.js";

/**
 * - `released`: by this process, through `release`, `resign`, `close`, a run's signal or a throw.
 * - `expired`: no renewal was acknowledged in time.
 * - `revoked`: the server no longer has the lease.
 * - `deleted`: the key was deleted or overwritten.
 * - `refused`: the store refused a fenced request, because the key was gone.
 */
export type EndKind = "released" | "expired" | "revoked" | "deleted" | "refused";

/** Why a lease is over. `detail` completes a sentence such as "tenure 812 of scheduler ended: ...". */
export interface Ending {
  readonly kind: EndKind;
  readonly detail: string;
  /** Where the store showed the end, or else the last revision at which it confirmed the lease. */
  readonly revision: bigint;
}

/** The reason of a tenure's signal, and what its `kv` throws afterwards. The request had no effect. */
export class TenureEndedError extends Error {
  override readonly name = "TenureEndedError";
  readonly kind: EndKind;
  /** The name of the election or lock. */
  readonly tenureName: string;
  readonly key: string;
  readonly token: bigint;
  /** Where the store showed the end, or else the last revision at which it confirmed the tenure. */
  readonly revision: bigint;

  /** @internal */
  constructor(tenure: { name: string; key: string; token: bigint }, { kind, detail, revision }: Ending) {
    super(`tenure ${tenure.token} of ${tenure.name} (key ${tenure.key}) ended: ${detail}`);
    this.kind = kind;
    this.tenureName = tenure.name;
    this.key = tenure.key;
    this.token = tenure.token;
    this.revision = revision > tenure.token ? revision : tenure.token;
  }
}

/** A waiter lost its lease or key before it won. */
export class CandidacyEndedError extends Error {
  override readonly name = "CandidacyEndedError";
  readonly kind: EndKind;
  /** The name of the election or lock. */
  readonly tenureName: string;
  readonly key: string;
  readonly revision: bigint;

  /** @internal */
  constructor({ name, key }: { name: string; key: string }, { kind, detail, revision }: Ending) {
    super(`the wait for ${name} (key ${key}) ended: ${detail}; a new attempt joins the back of the queue`);
    this.kind = kind;
    this.tenureName = name;
    this.key = key;
    this.revision = revision;
  }
}

/** Reported when a tenure's work outlasts `cleanupTimeout`. That work may still be running. */
export class CleanupTimeoutError extends Error {
  override readonly name = "CleanupTimeoutError";

  /** @internal */
  constructor(ended: TenureEndedError, timeoutMs: number) {
    super(
      `the work of tenure ${ended.token} of ${ended.tenureName} still runs ${formatDuration(timeoutMs)} after ` +
        "its signal aborted, so its lease is left to run out; stop work on tenure.signal, do not await " +
        "release(), resign() or close() inside it, or raise cleanupTimeout",
      { cause: ended },
    );
  }
}

/** No endpoint served the request in time. It had no effect, and is safe to try again. */
export class UnavailableError extends Error {
  override readonly name = "UnavailableError";
}

/** A write was sent and no verdict came back. It may have taken effect, or may yet. */
export class UnknownOutcomeError extends Error {
  override readonly name = "UnknownOutcomeError";
}

/** The server turned the request down, for example as too large. It had no effect. */
export class RequestError extends Error {
  override readonly name: string = "RequestError";
}

/**
 * - `login`: the user or password is wrong, or the server wants one and none was given.
 * - `permission`: the user may not do this.
 */
type AuthErrorKind = "login" | "permission";

/** The server does not let this client in, or not that far. The request had no effect. */
export class AuthError extends RequestError {
  override readonly name = "AuthError";

  constructor(
    readonly kind: AuthErrorKind,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A read or a watch needs history that the store has dropped. */
export class CompactedError extends Error {
  override readonly name = "CompactedError";

  constructor(
    /** The revision that was needed. */
    readonly revision: bigint,
    /** The oldest one from which a watch can start, if the store said. */
    readonly oldestRevision?: bigint,
  ) {
    const oldest = oldestRevision === undefined ? "" : ` (history starts at ${oldestRevision})`;
    super(`revision ${revision} has been compacted${oldest}; list the keys again and go on from there`);
  }
}

/** The client was used after `close()`. */
export class ClosedError extends Error {
  override readonly name = "ClosedError";

  constructor() {
    super("the client is closed; call connect() for a new one");
  }
}

/** The engine, or this release, cannot do what was asked. */
export class UnsupportedError extends Error {
  override readonly name = "UnsupportedError";
}
