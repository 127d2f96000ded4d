import type { Capabilities } from "../../api.js";
import { type Engine, type EngineSettings, TIMEOUT_DEFAULT_MS } from "../../engine.js";
import { AuthError } from "../../errors.js";
import { checkName } from "./address.js";
import { Caller } from "./caller.js";
import { grant } from "./claim.js";
import { holders } from "./holders.js";
import { Leases } from "./leases.js";
import { NO_STORE } from "./no-store.js";
import type { Parts } from "./parts.js";
import { leaderOf, Sightings } from "./sightings.js";
import type { Transport } from "./transport.js";

const CAPABILITIES: Capabilities = Object.freeze({
  fairQueue: false,
  kv: false,
  watchHistory: false,
  minTtl: 1000,
  maxTtl: (2 ** 31 - 1) * 1000,
});

/** Makes an engine that owns the transport. */
export async function openKubernetes(
  transport: Transport,
  namespace: string,
  { options, clock, random, warn }: Omit<EngineSettings, "endpoints">,
): Promise<Engine> {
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
  return {
    capabilities: CAPABILITIES,
    separateLeases: false,
    store: NO_STORE,
    checkName,
    grant: async (request) => grant(parts, request),
    holder: async (name, signal) => leaderOf(await parts.sightings.read(name, signal)),
    holders: (name, following) => holders(parts, name, following),
    close: () => caller.close(),
  };
}
