import type { Clock } from "../../../base/clock.js";
import { OptionError } from "../../../base/errors.js";
import { type MaybeSignal, type Signal, scoped } from "../../signals.js";
import type { Addresses, Endpoint } from "../addresses.js";
import { Failure, type Transport } from "./transport.js";
import { parse } from "./wire.js";

/** An endpoint that is down must not keep a client from connecting. */
const ANSWER_MAX_MS = 1000;

/** An endpoint, and the servers of its datacenter. */
type View = readonly [Endpoint, readonly unknown[]];

const overlap = (one: readonly unknown[], other: readonly unknown[]): boolean =>
  one.some((server) => other.includes(server));

/**
 * Keeps a client in one datacenter, as two would give each lock twice. Consul has no cluster id and most are called
 * dc1, so they are told by their servers, which take no ACL token to list.
 */
export class Datacenter {
  #servers: readonly unknown[] = [];
  #checked = new WeakSet<Endpoint>();

  constructor(
    private readonly network: { readonly clock: Clock; readonly transport: Transport },
    private readonly addresses: Addresses,
  ) {}

  /** Throws if the endpoints that answer now are of more than one. */
  async learn(signal: MaybeSignal): Promise<void> {
    if (this.addresses.endpoints.length < 2) return;
    const views = await this.#survey(signal);
    if (views.every(([, one]) => views.every(([, other]) => overlap(one, other)))) return this.#adopt(views);
    const list = views.map(([{ label }, servers]) => `${label} has the servers ${servers.join(", ")}`);
    throw new OptionError(
      `the endpoints belong to different datacenters (${list.join("; ")}); list agents of one only`,
    );
  }

  isUnchecked(endpoint: Endpoint): boolean {
    return this.#servers.length > 0 && !this.#checked.has(endpoint);
  }

  /** For an endpoint that was silent or not listed before. Throws a `Failure` if it must not be used. */
  async check(endpoint: Endpoint, signal: Signal): Promise<void> {
    const servers = await this.#serversOf(endpoint, signal);
    if (servers.length === 0) throw new Failure("declined", "it does not say which datacenter it is of");
    if (overlap(servers, this.#servers)) return void this.#checked.add(endpoint);
    // Every server may have had a new address since.
    const alike = (await this.#survey(signal)).filter(([, other]) => overlap(other, servers));
    if (this.addresses.most((each) => alike.some(([other]) => other === each))) return this.#adopt(alike);
    throw new Failure("declined", `it is of another datacenter, with the servers ${servers.join(", ")}`);
  }

  #adopt(views: readonly View[]): void {
    this.#servers = views.flatMap(([, servers]) => servers);
    this.#checked = new WeakSet(views.map(([endpoint]) => endpoint));
  }

  /** Of those that answer in time. */
  async #survey(signal: MaybeSignal): Promise<View[]> {
    const views = await scoped([signal], (scope) => {
      scope.after(this.network.clock, ANSWER_MAX_MS, () => scope.abort());
      return Promise.all(
        this.addresses.endpoints.map(
          async (each): Promise<View> => [each, await this.#serversOf(each, scope)],
        ),
      );
    });
    return views.filter(([, servers]) => servers.length > 0);
  }

  /** None if it does not say, or knows no leader, as before it has joined. */
  async #serversOf({ origin, address }: Endpoint, signal: Signal): Promise<unknown[]> {
    const get = (path: string): Promise<unknown> =>
      this.network.transport
        .send(origin, { method: "GET", path }, signal, address)
        .then(parse)
        .catch(() => undefined);
    const [leader, peers] = await Promise.all([get("status/leader"), get("status/peers")]);
    return leader && Array.isArray(peers) ? peers : [];
  }
}
