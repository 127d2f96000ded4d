import type { Capabilities, Client } from "../../api.js";
import { createClient } from "../../client.js";
import type { Engine } from "../../engine.js";
import { AuthError } from "../../errors.js";
import type { Opening } from "../open.js";
import { checkName } from "./address.js";
import { Caller } from "./caller.js";
import { campaign } from "./campaign.js";
import { holders } from "./holders.js";
import { Leases } from "./leases.js";
import { NO_STORE } from "./no-store.js";
import type { Parts } from "./parts.js";
import { leaderOf, Sightings } from "./sightings.js";
import type { Transport } from "./transport.js";

const TIMEOUT_DEFAULT_MS = 10_000;
const CAPABILITIES: Capabilities = Object.freeze({
  fairQueue: false,
  kv: false,
  watchHistory: false,
  minTtl: 1000,
  maxTtl: (2 ** 31 - 1) * 1000,
});

/** Makes a client that owns the transport. */
export async function connectKubernetes(
  transport: Transport,
  namespace: string,
  { options, clock, random, processName, warn }: Omit<Opening, "endpoints">,
): Promise<Client> {
  const caller = new Caller(transport, { clock, random }, options.timeout ?? TIMEOUT_DEFAULT_MS);
  const leases = new Leases(caller, namespace);
  try {
    await leases.probe(options.signal);
  } catch (error) {
    caller.close();
    throw error;
  }
  let warned = false;
  const parts: Parts = {
    clock,
    random,
    leases,
    sightings: new Sightings(leases, clock),
    onUnwatchable({ message }) {
      if (!warned) warn(new AuthError("permission", `${message}. Until then, changes are found by polling`));
      warned = true;
    },
  };
  const engine: Engine = {
    capabilities: CAPABILITIES,
    store: NO_STORE,
    checkName,
    campaign: (terms) => campaign(parts, terms),
    holder: async (name, signal) => leaderOf(await parts.sightings.read(name, signal)),
    holders: (name, following) => holders(parts, name, following),
    close: () => caller.close(),
  };
  return createClient({ engine, clock, random, processName, warn });
}
