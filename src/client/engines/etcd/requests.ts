import { Backoff } from "../../../base/backoff.js";
import { mark } from "../../../base/coverage.js";
import { formatDuration } from "../../../base/duration.js";
import { messageOf } from "../../../base/errors.js";
import { GrpcError, Status } from "../../../net/grpc.js";
import type { Credentials } from "../../../protocol/access.js";
import { ETCD_ERRORS, type EtcdErrorName } from "../../../protocol/etcd-errors.js";
import { RequestError, UnavailableError, UnknownOutcomeError } from "../../errors.js";
import { pause, type Runtime } from "../../runtime.js";
import { type MaybeSignal, Scope, type Signal, scoped } from "../../signals.js";
import { type Timeout, Timeouts } from "../../timeouts.js";
import { NotSentError, type SendOptions } from "./batcher.js";
import { ConnectionError, type Metadata } from "./connection.js";
import { describeNeeds, isDenied, wantsLogin } from "./denials.js";
import { type Failover, RETRY_PAUSE } from "./failover.js";
import type { Link } from "./link.js";
import { Login } from "./login.js";
import { AUTHENTICATE, type Method } from "./methods.js";
import { SilenceDetector } from "./silence-detector.js";

/** etcd gives these answers before it proposes anything. */
const NOT_NOW = new Set([
  ETCD_ERRORS.noLeader[1],
  ETCD_ERRORS.withdrawn[1],
  ETCD_ERRORS.tooManyRequests[1],
  "etcdserver: not capable",
  "etcdserver: rpc not supported for learner",
]);
const REFUSALS = new Set<number>([
  Status.INVALID_ARGUMENT,
  Status.NOT_FOUND,
  Status.ALREADY_EXISTS,
  Status.PERMISSION_DENIED,
  Status.RESOURCE_EXHAUSTED,
  Status.FAILED_PRECONDITION,
  Status.OUT_OF_RANGE,
  Status.UNIMPLEMENTED,
  Status.UNAUTHENTICATED,
]);
/** etcd also gives this answer to the write that crosses its quota, after applying it. */
const NO_SPACE = ETCD_ERRORS.noSpace[1];
/** gRPC's words for a response that was built, and then found too large. */
const RESPONSE_DROPPED = "grpc: trying to send message larger than max (";

export interface Sending extends SendOptions {
  readonly signal?: MaybeSignal;
  /** Stops the request only while it is unsent: an answer on its way is worth more than an abort. */
  readonly unsentSignal?: MaybeSignal;
  /** In place of the client's token. */
  readonly metadata?: Metadata;
}

export function refusedWith(error: unknown, name: EtcdErrorName): boolean {
  return error instanceof RequestError && messageOf(error.cause) === ETCD_ERRORS[name][1];
}

/** Sends single requests, and decides which failures may be retried. */
export class Requests {
  readonly login: Login;
  readonly #timeouts: Timeouts;
  readonly #silenceDetectors = new WeakMap<Link, SilenceDetector>();

  constructor(
    private readonly runtime: Runtime,
    private readonly failover: Failover,
    private readonly timeoutMs: number,
    auth?: Credentials,
  ) {
    this.#timeouts = new Timeouts(runtime.clock, timeoutMs);
    this.login = new Login(runtime.clock, auth, (request, metadata) =>
      this.send(AUTHENTICATE, request, { repeatable: true, metadata }),
    );
  }

  async send<Request, Response>(
    method: Method<Request, Response>,
    request: Request,
    sending: Sending,
  ): Promise<Response> {
    const bytes = method.encode(request);
    const scope = new Scope(sending.signal, this.failover.closed);
    try {
      let lastFailure = "no answer";
      const timeout = this.#timeouts.start(scope, () => this.#timedOut(lastFailure));
      let backoff: Backoff | undefined;
      for (;;) {
        const { trusted } = this.failover;
        const link = trusted?.window.tryEnter(bytes.length)
          ? trusted
          : await this.#enter(bytes.length, timeout, scope, sending.unsentSignal);
        const pass = sending.metadata ?? this.login.pass;
        let refused = false;
        try {
          scope.throwIfAborted();
          sending.beforeSend?.();
          const result = await this.#attempt(link, method, bytes, pass, sending, scope);
          if ("response" in result) return result.response;
          refused =
            !sending.metadata &&
            result.error instanceof GrpcError &&
            this.login.needsRenewal(result.error, pass);
          if (!refused && isDenied(result.error))
            throw this.login.denial(describeNeeds(method.path, bytes), result.error);
          if (!refused) throwIfFinal(result.error, link, sending.repeatable);
          scope.throwIfAborted();
          mark("client: a request is retried");
          lastFailure = `${link.endpoint}: ${messageOf(result.error)}`;
        } finally {
          link.window.leave(bytes.length);
        }
        // Outside the window, in which the login needs a place too.
        if (refused) await this.login.renew(pass, scope);
        if (backoff) await pause(this.runtime, backoff.next(), scope);
        else backoff = new Backoff(RETRY_PAUSE);
      }
    } finally {
      scope.abort();
    }
  }

  /** Sends a repeatable request until it is answered or the signal aborts. */
  async sendUntilAnswered<Request, Response>(
    method: Method<Request, Response>,
    request: Request,
    signal: MaybeSignal,
    onOutage?: (error: UnavailableError) => void,
  ): Promise<Response> {
    for (let round = 0; ; round++) {
      try {
        return await this.send(method, request, { repeatable: true, signal });
      } catch (error) {
        if (!(error instanceof UnavailableError) || signal?.aborted) throw error;
        if (round === 0) onOutage?.(error);
      }
    }
  }

  /** Waits for a place in the window of a trusted link. */
  #enter(bytes: number, timeout: Timeout, ...parents: MaybeSignal[]): Promise<Link> {
    return scoped(parents, async (signal) => {
      for (;;) {
        const link = await this.failover.link(signal);
        await timeout.excluding(link.window.enter(signal, bytes));
        if (link === this.failover.trusted) return link;
        link.window.leave(bytes);
      }
    });
  }

  async #attempt<Request, Response>(
    link: Link,
    method: Method<Request, Response>,
    bytes: Uint8Array,
    pass: Metadata,
    options: SendOptions,
    signal: Signal,
  ): Promise<{ response: Response } | { error: unknown }> {
    const scope = options.repeatable ? new Scope(signal, link.retired) : undefined;
    const detector = this.#silenceDetectorOf(link);
    let served = false;
    detector.begin();
    try {
      const response = await link.call(method, bytes, scope ?? signal, pass, options);
      served = true;
      this.#timeouts.answered();
      this.failover.markHealthy(link);
      return { response };
    } catch (error) {
      if (!signal.aborted && blamesLink(error)) this.failover.suspect(link);
      return { error };
    } finally {
      detector.end(served);
      scope?.abort();
    }
  }

  #silenceDetectorOf(link: Link): SilenceDetector {
    const known = this.#silenceDetectors.get(link);
    if (known) return known;
    const detector = new SilenceDetector(this.runtime.clock, () => this.failover.suspect(link));
    this.#silenceDetectors.set(link, detector);
    return detector;
  }

  #timedOut(lastFailure: string): UnavailableError {
    return new UnavailableError(
      `no server answered within ${formatDuration(this.timeoutMs)} (${this.failover.problems || lastFailure}); ` +
        "check the network, and that most members are up",
    );
  }
}

function isRefusal(error: unknown): error is GrpcError {
  return (
    error instanceof GrpcError &&
    (REFUSALS.has(error.status) || wantsLogin(error)) &&
    !NOT_NOW.has(error.message)
  );
}

/** Tenure, which alone has a run, refuses a write for want of space before it proposes it. */
function mayFollowEffect({ message }: GrpcError, { identity }: Link): boolean {
  return (message === NO_SPACE && identity?.run === undefined) || message.startsWith(RESPONSE_DROPPED);
}

/** Overload is mostly the whole cluster's, and each move to another member loses the renewals on their way. */
function blamesLink(error: unknown): boolean {
  const shed = error instanceof GrpcError && error.message === ETCD_ERRORS.tooManyRequests[1];
  return !shed && !isRefusal(error) && !(error instanceof NotSentError);
}

const ADVICE = new Map<string, string>([
  [NO_SPACE, "; the store is full, so delete keys or raise the server's --quota-backend-bytes"],
  [ETCD_ERRORS.requestTooLarge[1], "; a write takes 1.5 MiB at most by default, so split it or store less"],
]);

function explain(error: unknown): string {
  return messageOf(error) + (ADVICE.get(messageOf(error)) ?? "");
}

function throwIfFinal(error: unknown, link: Link, repeatable: boolean): void {
  const { endpoint } = link;
  if (isRefusal(error) && (repeatable || !mayFollowEffect(error, link))) {
    throw new RequestError(`${endpoint} refused the request: ${explain(error)}`, { cause: error });
  }
  const hadNoEffect =
    (error instanceof ConnectionError && error.unsent) ||
    (error instanceof GrpcError && NOT_NOW.has(error.message));
  if (repeatable || hadNoEffect) return;
  mark("client: the outcome of a write is unknown");
  throw new UnknownOutcomeError(
    `a write sent to ${endpoint} may or may not take effect, so read before repeating it: ${explain(error)}`,
    { cause: error },
  );
}
