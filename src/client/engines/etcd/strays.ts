import type { Addresses, Endpoint } from "../addresses.js";
import type { Difference } from "./history.js";
import { areCopies, type Identity } from "./identity.js";

export type Stray = Identity & Difference;

/** The endpoints whose latest answer was from another store than the client's. */
export class Strays extends Map<Endpoint, Stray> {
  constructor(private readonly addresses: Addresses) {
    super();
  }

  /** Whether most endpoints are of other clusters or copies, which need not be one and the same. */
  get storeIsReplaced(): boolean {
    return this.addresses.most((endpoint) => this.get(endpoint)?.replaced === true);
  }

  /** Those that are of the same store as this one, if they are most endpoints. */
  majorityWith(stray: Stray): Map<Endpoint, Stray> | undefined {
    const alike = new Map(
      [...this].filter(([, other]) => other.cluster === stray.cluster && !areCopies(other, stray)),
    );
    return this.addresses.most((endpoint) => alike.has(endpoint)) ? alike : undefined;
  }
}
