import type { Capabilities } from "../../api.js";
import { type Engine, type EngineSettings, TIMEOUT_DEFAULT_MS } from "../../engine.js";
import { AuthError } from "../../errors.js";
import { checkName } from "./address.js";
import { grant } from "./claim.js";
import { holders } from "./holders.js";
import { Leases } from "./leases.js";
import { NO_STORE } from "./no-store.js";
import { leaderOf, Observations } from "./observations.js";
import { Requests } from "./requests.js";
import type { Services } from "./services.js";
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
  const requests = new Requests(transport, { clock, random }, options.timeout ?? TIMEOUT_DEFAULT_MS);
  const leases = new Leases(requests, namespace);
  try {
    await leases.probe(options.signal);
  } catch (error) {
    requests.close();
    throw error;
  }
  let warned = false;
  const services: Services = {
    clock,
    random,
    leases,
    observations: new Observations(leases, clock),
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
    grant: async (request) => grant(services, request),
    holder: async (name, signal) => leaderOf(await services.observations.read(name, signal)),
    holders: (name, following) => holders(services, name, following),
    close: () => requests.close(),
  };
}
