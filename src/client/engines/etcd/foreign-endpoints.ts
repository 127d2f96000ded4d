import type { Addresses, Endpoint } from "../addresses.js";
import type { Difference } from "./history.js";
import { areCopies, type Identity } from "./identity.js";

export type ForeignStore = Identity & Difference;

/** The endpoints whose latest answer was from another store than the client's. */
export class ForeignEndpoints extends Map<Endpoint, ForeignStore> {
  constructor(private readonly addresses: Addresses) {
    super();
  }

  /** Whether most endpoints are of other clusters or copies, which need not be one and the same. */
  get storeIsReplaced(): boolean {
    return this.addresses.most((endpoint) => this.get(endpoint)?.replaced === true);
  }

  /** Those that are of the same store as this one, if they are most endpoints. */
  majorityWith(store: ForeignStore): Map<Endpoint, ForeignStore> | undefined {
    const alike = new Map(
      [...this].filter(([, other]) => other.cluster === store.cluster && !areCopies(other, store)),
    );
    return this.addresses.most((endpoint) => alike.has(endpoint)) ? alike : undefined;
  }
}
