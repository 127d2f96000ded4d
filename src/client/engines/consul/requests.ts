import { present } from "../../../base/assert.js";
import { Backoff } from "../../../base/backoff.js";
import type { Timer } from "../../../base/clock.js";
import { formatDuration } from "../../../base/duration.js";
import { Limiter } from "../../../base/limiter.js";
import { ClosedError, RequestError, UnavailableError, UnknownOutcomeError } from "../../errors.js";
import { pause, type Runtime } from "../../runtime.js";
import { abortable, acquirePermit, type MaybeSignal, Scope, type Signal, scoped } from "../../signals.js";
import { Timeouts } from "../../timeouts.js";
import { Addresses, type Endpoint, type Resolve } from "../addresses.js";
import { Datacenter } from "./datacenter.js";
import { Failure, type Request, type Response, type Transport } from "./transport.js";
import { checkResponse } from "./verdict.js";

/** Each takes a connection, and Consul allows an address 200 by default. */
const IN_FLIGHT_MAX = 32;
/** How long a silent endpoint is waited for before another is asked too, and before one is asked again. */
const HEDGE_AFTER_MS = { other: 500, again: 2000 };
const RETRY_PAUSE = { firstMs: 50, maxMs: 500 };

export interface Network extends Runtime {
  readonly origins: readonly string[];
  /** Without it, each origin is one endpoint. */
  readonly resolve?: Resolve;
  readonly transport: Transport;
  readonly timeoutMs: number;
}

export interface Sending {
  readonly signal?: MaybeSignal;
  /** Throws if the request may no longer be sent. */
  readonly guard?: (() => void) | undefined;
}

/** Sends requests to whichever endpoint serves, and decides which failures may be retried. */
export class Requests {
  readonly #life = new Scope();
  readonly #inFlight = new Limiter(IN_FLIGHT_MAX);
  readonly #timeouts: Timeouts;
  readonly #failures = new WeakMap<Endpoint, Failure>();
  readonly #addresses: Addresses;
  readonly #datacenter: Datacenter;
  /** Its scope ends when another endpoint takes its place. */
  #current: { readonly endpoint: Endpoint; readonly scope: Scope };

  /** From the latest answer that had one, for messages. */
  index = 0n;

  constructor(readonly network: Network) {
    this.#timeouts = new Timeouts(network.clock, network.timeoutMs);
    this.#addresses = new Addresses(network.origins, network.clock, network.resolve);
    this.#datacenter = new Datacenter(network, this.#addresses);
    this.#current = { endpoint: this.#after(undefined), scope: new Scope(this.#life) };
  }

  /** For a request that does no harm if it arrives twice, or late. */
  ask(request: Request, { signal, guard }: Sending = {}): Promise<Response> {
    return this.#limited(signal, (scope) => this.#race(request, scope, guard));
  }

  /** As `ask`, but fails at once if no endpoint takes a connection, or if they are of two datacenters. */
  async askFirst(request: Request, signal: MaybeSignal): Promise<Response> {
    await this.#addresses.lookUp();
    this.#use(this.#after(undefined));
    const guard = (): void => {
      if (this.#addresses.endpoints.every((each) => this.#failures.get(each)?.kind === "unsent"))
        throw this.#unavailable("");
    };
    const response = await this.ask(request, { signal, guard });
    await this.#datacenter.learn(signal);
    signal?.throwIfAborted();
    return response;
  }

  /** As `ask`, ahead of other requests and until the signal aborts. */
  sendUntilAnswered(request: Request, signal: Signal): Promise<Response> {
    return scoped([signal, this.#life], (scope) => this.#race(request, scope));
  }

  /** Sends again only what certainly had no effect. */
  write(request: Request, { signal, guard }: Sending): Promise<Response> {
    const backoff = new Backoff(RETRY_PAUSE);
    const send = async (scope: Scope): Promise<Response> => {
      for (; ; await pause(this.network, backoff.next(), scope)) {
        scope.throwIfAborted();
        guard?.();
        const { endpoint } = this.#current;
        const result = await this.#attempt(endpoint, request, scope);
        if (!(result instanceof Failure)) return result;
        if (endpoint === this.#current.endpoint && !signal?.aborted) this.#use(this.#after(endpoint));
        if (result.kind === "unsent" || result.kind === "declined") continue;
        throw new UnknownOutcomeError(
          `a write to Consul got no verdict (${endpoint.label}: ${result.message}); read before repeating it`,
          { cause: scope.reason ?? result },
        );
      }
    };
    return this.#limited(signal, send);
  }

  /** One attempt, which ends with `undefined` on any failure, at the limit, or when its endpoint is left. */
  async poll(request: Request, limitMs: number, signal: Signal): Promise<Response | undefined> {
    const result = await scoped([signal, this.#current.scope], (scope) => {
      scope.after(this.network.clock, limitMs, () => scope.abort());
      return this.#attempt(this.#current.endpoint, request, scope);
    });
    signal.throwIfAborted();
    return result instanceof Failure ? undefined : result;
  }

  close(): void {
    this.#life.abort(new ClosedError());
    this.network.transport.close();
  }

  #limited<T>(signal: MaybeSignal, work: (scope: Scope) => Promise<T>): Promise<T> {
    const { timeoutMs } = this.network;
    return scoped([signal, this.#life], async (scope) => {
      const timeout = this.#timeouts.start(scope, () =>
        this.#unavailable(` in ${formatDuration(timeoutMs)}`),
      );
      if (!this.#inFlight.tryAcquire()) await timeout.excluding(acquirePermit(this.#inFlight, scope));
      return work(scope).finally(() => this.#inFlight.release());
    });
  }

  /** Asks one endpoint after another without giving up on the earlier ones. The first answer counts. */
  #race(request: Request, scope: Scope, guard?: () => void): Promise<Response> {
    const { clock } = this.network;
    const backoff = new Backoff(RETRY_PAUSE);
    let last: Endpoint | undefined;
    let attempts = 0;
    let timer: Timer | undefined;
    scope.onAbort(() => timer?.cancel());
    return abortable<Response>(scope, (resolve, reject) => {
      const launch = async (): Promise<void> => {
        if (scope.aborted) return;
        guard?.();
        const [endpoint, number] = [last ? this.#after(last) : this.#current.endpoint, ++attempts];
        last = endpoint;
        const untried = number < this.#addresses.endpoints.length;
        timer?.cancel();
        const hedgeAfterMs = untried ? HEDGE_AFTER_MS.other : HEDGE_AFTER_MS.again;
        timer = clock.after(hedgeAfterMs, () => void launch().catch(reject));
        const result = await this.#attempt(endpoint, request, scope);
        if (!(result instanceof Failure)) {
          this.#use(endpoint);
          return resolve(result);
        }
        if (result.kind === "oversized") throw new RequestError(`${endpoint.label}: ${result.message}`);
        if (!untried) await pause(this.network, backoff.next(), scope);
        if (number === attempts) void launch().catch(reject);
      };
      launch().catch(reject);
    });
  }

  async #attempt(endpoint: Endpoint, request: Request, scope: Scope): Promise<Response | Failure> {
    const { origin, address } = endpoint;
    try {
      if (this.#datacenter.isUnchecked(endpoint)) await this.#datacenter.check(endpoint, scope);
      const response = checkResponse(
        request,
        await this.network.transport.send(origin, request, scope, address),
      );
      this.#failures.delete(endpoint);
      this.#timeouts.answered();
      this.index = response.index ?? this.index;
      return response;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (!scope.aborted) this.#failures.set(endpoint, error);
      return error;
    }
  }

  /** The endpoint to try after one that did not serve, whose name may have other addresses by now. */
  #after(failed: Endpoint | undefined): Endpoint {
    if (failed) void this.#addresses.refresh();
    const { endpoints } = this.#addresses;
    const next = failed ? endpoints.indexOf(failed) + 1 : 0;
    return present(endpoints[next % endpoints.length], "there is an endpoint");
  }

  #use(endpoint: Endpoint): void {
    if (endpoint === this.#current.endpoint) return;
    const left = this.#current.scope;
    this.#current = { endpoint, scope: new Scope(this.#life) };
    left.abort();
  }

  #unavailable(within: string): UnavailableError {
    const failures = this.#addresses.endpoints.map(
      (each) => `${each.label}: ${this.#failures.get(each)?.message ?? "no answer"}`,
    );
    return new UnavailableError(
      `no Consul agent served the request${within} (${failures.join("; ")}); check the endpoints and the cluster`,
    );
  }
}
