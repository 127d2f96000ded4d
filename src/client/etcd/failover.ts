import { mark } from "../../base/coverage.js";
import { messageOf, OptionError } from "../../base/errors.js";
import { GrpcError, Status } from "../../wire/grpc.js";
import { Backoff, type Surroundings } from "../backoff.js";
import { ClosedError, UnavailableError } from "../errors.js";
import { Bell, type MaybeSignal, Scope, type Signal, scoped, settlesWithin } from "../signals.js";
import type { Dial } from "./connection.js";
import { Link, SilenceError } from "./link.js";

/** How long an endpoint has to itself before the next one is tried beside it. */
const HEAD_START_MS = 100;
/** How long connecting waits for the other endpoints to name their cluster, once one has. */
const SURVEY_GRACE_MS = 500;
export const RETRY_PAUSE = { firstMs: 25, maxMs: 500 };

export interface Network extends Surroundings {
  readonly endpoints: readonly string[];
  readonly dial: Dial;
}

/**
 * Chooses the link that everything uses. A link in doubt is not dropped but raced against new ones,
 * so doubting is cheap enough to do early, and a slow cluster is not mistaken for a dead member.
 */
export class Failover {
  readonly #life = new Scope();
  readonly closed: Signal = this.#life;
  readonly #links = new Set<Link>();
  readonly #problems = new Map<string, string>();
  readonly #found = new Bell();
  #current: Link | undefined;
  #search: Scope | undefined;
  #clusterId: bigint | undefined;

  constructor(private readonly network: Network) {}

  /** Asks every endpoint once. Throws if they are of different clusters, or if no server is there at all. */
  async survey(signal: MaybeSignal): Promise<void> {
    const { clock, endpoints } = this.network;
    const links = endpoints.map((endpoint) => this.#dial(endpoint));
    const healthy = new Set<Link>();
    let worthWaiting = false;
    await scoped([signal], async (scope) => {
      const probes = links.map(async (link) => {
        try {
          await link.probe(clock, scope);
          healthy.add(link);
          scope.after(clock, SURVEY_GRACE_MS, () => scope.abort());
        } catch (error) {
          if (!scope.aborted) this.#problems.set(link.endpoint, messageOf(error));
          worthWaiting ||=
            error instanceof SilenceError ||
            (error instanceof GrpcError && error.status === Status.UNAVAILABLE);
        }
      });
      await Promise.all(probes);
    });
    const answered = links.filter((link) => healthy.has(link));
    const [first] = answered;
    if (answered.some(({ clusterId }) => clusterId !== first?.clusterId)) {
      const list = answered.map(({ endpoint, clusterId }) => `${endpoint} to ${clusterId.toString(16)}`);
      throw new OptionError(
        `the endpoints belong to different clusters (${list.join(", ")}); list members of one only`,
      );
    }
    for (const link of links) if (link !== first) link.retire();
    if (first) return this.#adopt(first);
    signal?.throwIfAborted();
    if (!worthWaiting) throw this.unreachable();
    this.#startSearch();
  }

  /** The link to use, unless it is in doubt. */
  get trusted(): Link | undefined {
    return this.#search ? undefined : this.#current;
  }

  /** Waits for a link that is not in doubt. */
  async link(signal: Signal): Promise<Link> {
    while (!this.trusted) await this.#found.wait(signal);
    return this.trusted;
  }

  /** Has the link prove itself, or be replaced by the first that does. */
  doubt(link: Link): void {
    if (link === this.#current) this.#startSearch();
  }

  /** A request that was served is as good as a probe, which on a busy link would lose to an idle one. */
  vouchFor(link: Link): void {
    if (this.#search && link === this.#current && !link.retired.aborted) this.#adopt(link);
  }

  /** What is known against each endpoint, for a message. Empty while a link is trusted. */
  get problems(): string {
    if (this.trusted) return "";
    return this.network.endpoints
      .map((each) => `${each}: ${this.#problems.get(each) ?? "no answer"}`)
      .join("; ");
  }

  unreachable(): UnavailableError {
    return new UnavailableError(
      `cannot reach a server (${this.problems}); check the endpoints, or start one with \`npx tenure serve\``,
    );
  }

  close(): void {
    this.#life.abort(new ClosedError());
    for (const link of this.#links) link.close();
  }

  #startSearch(): void {
    if (this.#search || this.closed.aborted) return;
    this.#search = new Scope(this.closed);
    void this.#race(this.#search);
  }

  async #race(signal: Signal): Promise<void> {
    const { clock, endpoints } = this.network;
    const doubted = this.#current;
    // The doubted endpoint is dialled last: it may be only the connection that is dead.
    const next = doubted ? endpoints.indexOf(doubted.endpoint) + 1 : 0;
    if (doubted) await settlesWithin(clock, HEAD_START_MS, this.#try(doubted, signal));
    for (const endpoint of [...endpoints.slice(next), ...endpoints.slice(0, next)]) {
      if (signal.aborted) return;
      const first = this.#try(this.#dial(endpoint), signal);
      void first.then(() => this.#keepTrying(endpoint, signal));
      await settlesWithin(clock, HEAD_START_MS, first);
    }
  }

  async #keepTrying(endpoint: string, signal: Signal): Promise<void> {
    const backoff = new Backoff(this.network, RETRY_PAUSE);
    for (await backoff.pause(signal); !signal.aborted; await backoff.pause(signal)) {
      await this.#try(this.#dial(endpoint), signal);
    }
  }

  async #try(link: Link, signal: Signal): Promise<void> {
    try {
      await link.probe(this.network.clock, signal);
      signal.throwIfAborted();
      if (!link.clusterId || link.clusterId === (this.#clusterId ?? link.clusterId)) return this.#adopt(link);
      mark("client: an endpoint of another cluster was refused");
      const [theirs, ours] = [link.clusterId.toString(16), this.#clusterId?.toString(16)];
      this.#problems.set(
        link.endpoint,
        `it belongs to cluster ${theirs}, but this client began on ${ours}; if the cluster was restored or replaced, restart this process`,
      );
    } catch (error) {
      if (!signal.aborted) this.#problems.set(link.endpoint, messageOf(error));
      // The search is over, and something other than this probe has vouched for the link.
      else if (link === this.#current) return;
    }
    link.retire();
  }

  #adopt(link: Link): void {
    const previous = this.#current;
    this.#current = link;
    if (link.clusterId) this.#clusterId = link.clusterId;
    this.#search?.abort();
    this.#search = undefined;
    this.#problems.clear();
    if (previous && previous !== link) {
      mark("client: failed over to another connection");
      previous.retire();
    }
    this.#found.ring();
  }

  #dial(endpoint: string): Link {
    const { clock } = this.network;
    const link: Link = new Link(endpoint, this.network.dial(endpoint), () => this.#links.delete(link), clock);
    this.#links.add(link);
    return link;
  }
}
