import { Backoff } from "../../../base/backoff.js";
import { mark } from "../../../base/coverage.js";
import { messageOf } from "../../../base/errors.js";
import { GrpcError, Status } from "../../../net/grpc.js";
import type { Credentials } from "../../../protocol/access.js";
import { ClosedError, UnavailableError } from "../../errors.js";
import { pause, type Runtime } from "../../runtime.js";
import { type MaybeSignal, Notifier, Scope, type Signal, scoped, settlesWithin } from "../../signals.js";
import { Addresses, type Endpoint, type Resolve } from "../addresses.js";
import type { Dial } from "./connection.js";
import { Continuity } from "./continuity.js";
import { ForeignEndpoints, type ForeignStore } from "./foreign-endpoints.js";
import { History } from "./history.js";
import { type Identity, identify, SilenceError } from "./identity.js";
import { Link } from "./link.js";
import { type Answer, checkOneStore } from "./survey.js";

/** How long an endpoint has to itself before the next one is tried beside it. */
const HEAD_START_MS = 100;
/** How long connecting waits for the other endpoints to name their cluster, once one has. */
const SURVEY_GRACE_MS = 500;
/** While no endpoint serves, host names are looked up again after these pauses. */
const LOOKUP_PAUSE = { firstMs: 50, maxMs: 1000 };
/** A restored etcd elects its first leader in this term. */
const FIRST_TERM = 2n;
export const RETRY_PAUSE = { firstMs: 25, maxMs: 500 };

export interface Network extends Runtime {
  /** As origins. */
  readonly endpoints: readonly string[];
  readonly dial: Dial;
  /** Without it, each origin is one endpoint. */
  readonly resolve?: Resolve;
  readonly auth?: Credentials | undefined;
}

/** A link, and where it leads. */
interface Route {
  readonly endpoint: Endpoint;
  readonly link: Link;
}

/**
 * Chooses the link that everything uses. A link under suspicion is not dropped but raced against new ones,
 * so suspecting one is cheap enough to do early, and a slow cluster is not mistaken for a dead member.
 * An endpoint of another store is passed over, until most endpoints are of that store.
 */
export class Failover {
  readonly #life = new Scope();
  readonly closed: Signal = this.#life;
  readonly continuity = new Continuity();
  readonly #addresses: Addresses;
  readonly #links = new Set<Link>();
  /** These two are of the present search. */
  readonly #problems = new Map<Endpoint, string>();
  readonly #foreign: ForeignEndpoints;
  readonly #found = new Notifier();
  #history = new History();
  #current: Route | undefined;
  #search: Scope | undefined;

  constructor(
    private readonly network: Network,
    /** Called before a link is used whose store may never have issued the client's token. */
    private readonly forgetLogin: () => void,
  ) {
    this.#addresses = new Addresses(network.endpoints, network.clock, network.resolve);
    this.#foreign = new ForeignEndpoints(this.#addresses);
  }

  get history(): History {
    return this.#history;
  }

  /** Asks every endpoint once. Throws if they are of different stores, or if no server is there at all. */
  async survey(signal: MaybeSignal): Promise<void> {
    await this.#addresses.lookUp();
    const routes = this.#addresses.endpoints.map((endpoint) => this.#dial(endpoint));
    let worthWaiting = false;
    const results = await scoped([signal], (scope) =>
      Promise.all(
        routes.map(async (route): Promise<(Route & Answer)[]> => {
          try {
            const identity = await this.#probe(route.link, scope);
            scope.after(this.network.clock, SURVEY_GRACE_MS, () => scope.abort());
            return [{ ...route, identity }];
          } catch (error) {
            if (!scope.aborted) this.#problems.set(route.endpoint, messageOf(error));
            worthWaiting ||=
              error instanceof SilenceError ||
              (error instanceof GrpcError && error.status === Status.UNAVAILABLE);
            return [];
          }
        }),
      ),
    );
    const answers = results.flat();
    await checkOneStore(answers, (link) => this.#probe(link, signal ?? this.closed).catch(() => undefined));
    const [first] = answers;
    for (const { endpoint, identity } of answers) this.#history.admit(endpoint, identity);
    for (const { link } of routes) if (link !== first?.link) link.retire();
    if (first) return this.#adopt(first, first.identity);
    signal?.throwIfAborted();
    if (!worthWaiting) throw this.unreachable();
    this.#startSearch();
  }

  /** The link to use, unless it is under suspicion. */
  get trusted(): Link | undefined {
    return this.#search ? undefined : this.#current?.link;
  }

  /** Waits for a link that is not under suspicion. */
  async link(signal: Signal): Promise<Link> {
    while (!this.trusted) await this.#found.wait(signal);
    return this.trusted;
  }

  /** Has the link prove itself, or be replaced by the first that does. */
  suspect(link: Link): void {
    if (link === this.#current?.link) this.#startSearch();
  }

  /** A request that was served is as good as a probe, which on a busy link would lose to an idle one. */
  markHealthy(link: Link): void {
    if (this.#search && link === this.#current?.link && !link.retired.aborted) this.#endSearch();
  }

  /** What is known against each endpoint, for a message. Empty while a link is trusted. */
  get problems(): string {
    if (this.trusted) return "";
    return this.#addresses.endpoints
      .map((each) => `${each.label}: ${this.#problems.get(each) ?? "no answer"}`)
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
    const { clock, resolve } = this.network;
    const suspected = this.#current;
    const trying = new Set<Endpoint>();
    const lookUpPause = new Backoff(LOOKUP_PAUSE);
    void this.#addresses.refresh();
    if (suspected) await settlesWithin(clock, HEAD_START_MS, this.#try(suspected, signal));
    while (!signal.aborted) {
      const { endpoints } = this.#addresses;
      // The suspected endpoint is dialled last: it may be only the connection that is dead.
      const next = suspected ? endpoints.indexOf(suspected.endpoint) + 1 : 0;
      const endpoint = [...endpoints.slice(next), ...endpoints.slice(0, next)].find(
        (each) => !trying.has(each),
      );
      if (endpoint) {
        trying.add(endpoint);
        const first = this.#try(this.#dial(endpoint), signal);
        void first.then(() => this.#keepTrying(endpoint, signal)).then(() => trying.delete(endpoint));
        await settlesWithin(clock, HEAD_START_MS, first);
      } else if (resolve) {
        await pause(this.network, lookUpPause.next(), signal);
        if (!signal.aborted) await this.#addresses.lookUp();
      } else return;
    }
  }

  async #keepTrying(endpoint: Endpoint, signal: Signal): Promise<void> {
    const backoff = new Backoff(RETRY_PAUSE);
    for (
      await pause(this.network, backoff.next(), signal);
      !signal.aborted;
      await pause(this.network, backoff.next(), signal)
    ) {
      if (!this.#addresses.endpoints.includes(endpoint)) return;
      await this.#try(this.#dial(endpoint), signal);
    }
  }

  async #try(route: Route, signal: Signal): Promise<void> {
    const { endpoint, link } = route;
    const judge = this.#history.judge(endpoint);
    try {
      const identity = await this.#probe(link, signal);
      signal.throwIfAborted();
      const difference = judge(identity, this.#addresses.endpoints);
      if (!difference || this.#switchesStore(route, { ...identity, ...difference }))
        return this.#adopt(route, identity);
    } catch (error) {
      if (!signal.aborted) {
        this.#problems.set(endpoint, messageOf(error));
        this.#foreign.delete(endpoint);
      }
      // The search is over, and something other than this probe has shown the link to be healthy.
      else if (link === this.#current?.link) return;
    }
    link.retire();
  }

  /** Counts an answer from another store. Returns true if the client has given up its own for that one. */
  #switchesStore({ endpoint, link }: Route, store: ForeignStore): boolean {
    mark("client: an endpoint of another store was refused");
    const foreign = this.#foreign;
    const why = `the store at ${endpoint.label} ${store.detail}`;
    const knownBefore = foreign.storeIsReplaced;
    foreign.set(endpoint, store);
    this.#problems.set(endpoint, `it ${store.detail}; the client moves there once most endpoints say so`);
    // The link in use has streams of the old store on it, so the client moves only on a new one.
    const majority = link === this.#current?.link ? undefined : foreign.majorityWith(store);
    if (!majority) {
      if (!knownBefore && foreign.storeIsReplaced) this.continuity.storeReplaced(why);
      return false;
    }
    this.#history = new History(this.#history.revision);
    for (const [each, identity] of majority) this.#history.admit(each, identity);
    this.forgetLogin();
    if (store.replaced) this.continuity.storeReplaced(why);
    else this.continuity.historyLost(why);
    return true;
  }

  #adopt(route: Route, identity: Identity): void {
    const { endpoint, link } = route;
    const previous = this.#current?.link;
    const moved = previous !== undefined && previous !== link;
    const unproven = moved && !this.#history.knowsProcess(identity);
    // The restore of an etcd that has never had a second leader may show in nothing else.
    if (unproven && previous.retired.aborted && !identity.run && identity.term === FIRST_TERM)
      this.forgetLogin();
    this.#history.admit(endpoint, identity);
    this.#history.use(identity);
    link.identity = identity;
    link.history = this.#history;
    this.#current = route;
    if (moved) {
      mark("client: failed over to another connection");
      previous.retire();
    }
    if (unproven) this.continuity.processChanged();
    this.#endSearch();
  }

  #endSearch(): void {
    this.#search?.abort();
    this.#search = undefined;
    this.#problems.clear();
    this.#foreign.clear();
    this.#found.notify();
  }

  #probe({ connection }: Link, signal: Signal): Promise<Identity> {
    const { clock, auth } = this.network;
    return identify(connection, { clock, signal, auth, revision: this.#history.revision });
  }

  #dial(endpoint: Endpoint): Route {
    const { origin, address, label } = endpoint;
    const connection = this.network.dial(origin, { address });
    const link: Link = new Link(label, connection, () => this.#links.delete(link), this.network.clock);
    this.#links.add(link);
    return { endpoint, link };
  }
}
