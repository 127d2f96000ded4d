import type { Clock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { CuratorError } from "../errors.js";
import { requestIdOf, sendError, sendJson, targetOf } from "../http/reply.js";
import { Streams } from "../http/streams.js";
import type { Log } from "../log.js";
import type { ForwardLimiter } from "./forward-limiter.js";
import type { Forwarder } from "./forwarder.js";
import { hopsOf } from "./headers.js";
import { isActive, type Leadership, leaderJson } from "./leadership.js";
import type { Exchange } from "./port.js";
import type { Serving } from "./serving.js";

export const WAIT_MAX_MS = 2000;
/** Waiting and forwarded requests together. */
const PASSING_MAX = 16_384;
const HOPS_MAX = 3;
/** A failure to connect stands for this long, so that a fleet's requests do not each dial a dead leader. */
const REDIAL_MS = 50;
/** A request that is nearly out of time must not make the leader look unreachable to the others. */
const CONNECT_MIN_MS = 250;

const LEADER_PATH = "/_tenure/leader";
const LEADER_WATCH_PATH = "/_tenure/leader/watch";

/** What a service in this package adds to each copy, whether it leads or not. */
export interface RouterHooks {
  /** Sees each request first. Resolves, or returns `undefined` to leave it to the leader. */
  take?(exchange: Exchange): Promise<void> | undefined;
  /** Whether the leader answers this from memory, so that a wait for the answer means that it is overloaded. */
  isQuick?(exchange: Exchange): boolean;
  failed?(error: CuratorError): void;
}

/** Sends each request to this copy's tenure, to the leader, or back with an error. */
export class Router {
  serving: Serving | undefined;
  readonly #streams: Streams;
  #unreached: { readonly token: bigint; readonly why: string; readonly atMs: number } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly leadership: Leadership,
    private readonly forwarder: Forwarder,
    private readonly limiter: ForwardLimiter | undefined,
    private readonly hooks: RouterHooks,
  ) {
    this.#streams = new Streams(clock);
  }

  async take(exchange: Exchange): Promise<void> {
    try {
      await (this.hooks.take?.(exchange) ?? this.#answerWhoLeads(exchange) ?? this.#route(exchange));
    } catch (error) {
      this.#fail(exchange, error);
    }
  }

  #answerWhoLeads({ request, response }: Exchange): Promise<void> | undefined {
    const [path] = targetOf(request);
    if (path !== LEADER_PATH && path !== LEADER_WATCH_PATH) return undefined;
    if (request.method !== "GET")
      throw new CuratorError("wrong-method", `${path} takes GET`, { allow: "GET" });
    return path === LEADER_PATH
      ? Promise.resolve(sendJson(response, { leader: leaderJson(this.leadership.leader) }))
      : this.#streams.send(response, (signal) => this.leadership.lines(signal));
  }

  async #route(exchange: Exchange): Promise<unknown> {
    const { leadership, forwarder, limiter, clock } = this;
    const hops = hopsOf(exchange.request);
    const meantFor = hops.at(-1) ?? 0n;
    const endMs = clock.monotonicMs() + WAIT_MAX_MS;
    let unreached =
      this.#unreached && clock.monotonicMs() < this.#unreached.atMs + REDIAL_MS ? this.#unreached : undefined;
    while (!exchange.request.socket.destroyed) {
      const { serving } = this;
      if (serving && isActive(serving.tenure) && serving.tenure.token >= meantFor)
        return serving.take(exchange);
      if (leadership.changed.waiting + forwarder.inFlight + (limiter?.waiting ?? 0) >= PASSING_MAX) {
        throw new CuratorError("unavailable", `${PASSING_MAX} requests already wait for the leader`);
      }
      const { leader } = leadership;
      const leftMs = endMs - clock.monotonicMs();
      const why = leader && leader.token === unreached?.token ? unreached.why : this.#obstacle(hops);
      if (leftMs <= 0) throw new CuratorError("no-leader", why ?? "the leader has only just changed");
      if (!leader || why !== undefined) await leadership.changed.wait(leftMs);
      else {
        const quick = this.hooks.isQuick?.(exchange) ?? false;
        const release = await limiter?.acquire(leftMs, () => quick && exchange.request.complete);
        if (limiter && !release)
          throw new CuratorError("no-leader", `tenure ${leader.token} is too busy to be asked`);
        // Either may have changed during the wait.
        if (exchange.request.socket.destroyed || leadership.leader?.token !== leader.token) {
          release?.();
          continue;
        }
        const connectMaxMs = Math.max(endMs - clock.monotonicMs(), CONNECT_MIN_MS);
        const failure = await forwarder.forward(exchange, leader, connectMaxMs, quick).finally(release);
        if (failure === undefined) break;
        unreached = { token: leader.token, why: failure, atMs: clock.monotonicMs() };
        // A caller that left has ended the attempt itself, which says nothing of the leader.
        if (!exchange.request.socket.destroyed) this.#unreached = unreached;
      }
    }
    return undefined;
  }

  /** Why a request that has come by these hops cannot be forwarded now. */
  #obstacle(hops: readonly bigint[]): string | undefined {
    const { leader, leads, vacancy } = this.leadership;
    const meantFor = hops.at(-1) ?? 0n;
    if (!leader) return vacancy;
    if (leads && leader.token >= meantFor) return `tenure ${leader.token} is still starting`;
    if (leader.token > meantFor && hops.length < HOPS_MAX) return undefined;
    return `the request was forwarded for tenure ${meantFor}, which is not this copy's; does each copy advertise its own address?`;
  }

  #fail({ request, response, head }: Exchange, thrown: unknown): void {
    const requestId = requestIdOf(request);
    const expected = thrown instanceof CuratorError;
    const error = expected
      ? thrown
      : new CuratorError("internal", "the handler failed; see the leader's log");
    this.hooks.failed?.(error);
    // Every agent is challenged by every new leader: that is no fault.
    if (error.kind !== "challenge") {
      const stack = !expected && thrown instanceof Error ? thrown.stack : undefined;
      this.log.warn(error.kind, `a request failed: ${messageOf(thrown)}`, { requestId, stack });
    }
    if (head && !response.socket) request.socket.destroy();
    else sendError(response, error);
  }
}
