// A host name may stand for several members. The system would always pick its first address that takes a
// connection, and a frozen member takes one. So each address is an endpoint of its own.
import type { Clock } from "../../base/clock.js";
import { settlesWithin } from "../signals.js";

/** Further addresses of one name are not used. */
const ADDRESSES_MAX = 16;
/** A slow look-up goes on in the background after this. */
const LOOKUP_WAIT_MS = 500;

/** Gives the addresses of an origin's host, or rejects. */
export type Resolve = (origin: string) => Promise<readonly string[]>;

/** One place to connect to. It is the same object for as long as it is listed. */
export interface Endpoint {
  readonly origin: string;
  /** Only if the origin's host has several. */
  readonly address?: string;
  /** For messages. */
  readonly label: string;
}

/** The endpoints that some origins stood for when their names were last looked up. */
export class Addresses {
  readonly #byOrigin = new Map<string, readonly Endpoint[]>();
  readonly #lookingUp = new Set<string>();
  #endpoints: readonly Endpoint[];

  constructor(
    origins: readonly string[],
    private readonly clock: Clock,
    private readonly resolve: Resolve | undefined,
  ) {
    this.#endpoints = origins.map((origin) => ({ origin, label: origin }));
    for (const endpoint of this.#endpoints) this.#byOrigin.set(endpoint.origin, [endpoint]);
  }

  get endpoints(): readonly Endpoint[] {
    return this.#endpoints;
  }

  /** Looks the names up, and waits a bounded time for the answers. */
  async lookUp(): Promise<void> {
    if (this.resolve) await settlesWithin(this.clock, LOOKUP_WAIT_MS, this.refresh());
  }

  /** Looks the names up, each once at a time. One that cannot be looked up keeps the addresses that it had. */
  async refresh(): Promise<void> {
    const { resolve } = this;
    if (!resolve) return;
    const idle = [...this.#byOrigin.keys()].filter((origin) => !this.#lookingUp.has(origin));
    await Promise.all(
      idle.map(async (origin) => {
        this.#lookingUp.add(origin);
        const found = await resolve(origin).catch(() => []);
        this.#lookingUp.delete(origin);
        if (found.length > 0) this.#replace(origin, found);
      }),
    );
  }

  /**
   * Whether most origins agree, where a name agrees if most of its addresses of its larger family do. Either family
   * will do in a tie, because a server often listens on only one of the two, as with `localhost`.
   */
  most(agrees: (endpoint: Endpoint) => boolean): boolean {
    return mostOf([...this.#byOrigin.values()], (endpoints) =>
      [endpoints.filter(isV6), endpoints.filter((each) => !isV6(each))].some(
        (family) => 2 * family.length >= endpoints.length && mostOf(family, agrees),
      ),
    );
  }

  #replace(origin: string, found: readonly string[]): void {
    const known = this.#byOrigin.get(origin) ?? [];
    const addresses = new Set<string | undefined>(new Set(found).size > 1 ? found : [undefined]);
    // Those that stay keep their order, which a name server may turn at each look-up.
    const kept = known.filter(({ address }) => addresses.delete(address));
    const added = [...addresses].map((address) =>
      address === undefined
        ? { origin, label: origin }
        : { origin, address, label: `${origin} at ${address}` },
    );
    this.#byOrigin.set(origin, [...kept, ...added].slice(0, ADDRESSES_MAX));
    this.#endpoints = [...this.#byOrigin.values()].flat();
  }
}

function mostOf<T>(all: readonly T[], agrees: (each: T) => boolean): boolean {
  return 2 * all.filter(agrees).length > all.length;
}

function isV6({ address = "" }: Endpoint): boolean {
  return address.includes(":");
}

/** Whether two endpoints may be the IPv4 and the IPv6 address of one server. */
export function areDualStack(one: Endpoint, other: Endpoint): boolean {
  return one.origin === other.origin && isV6(one) !== isV6(other);
}
