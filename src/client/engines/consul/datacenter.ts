import { OptionError } from "../../../base/errors.js";
import { type MaybeSignal, type Signal, scoped } from "../../signals.js";
import type { Network } from "./requests.js";
import { parse } from "./wire.js";

/** An endpoint that is down must not keep a client from connecting. */
const ANSWER_MAX_MS = 1000;

/**
 * Endpoints of two datacenters would give each lock twice. Consul has no cluster id and most are called dc1, so
 * they are told by their servers, which take no ACL token to list.
 */
export async function checkOneDatacenter(network: Network, signal: MaybeSignal): Promise<void> {
  if (network.origins.length < 2) return;
  const views = await scoped([signal], (scope) => {
    scope.after(network.clock, ANSWER_MAX_MS, () => scope.abort());
    return Promise.all(
      network.origins.map(async (origin) => ({ origin, servers: await serversOf(network, origin, scope) })),
    );
  });
  signal?.throwIfAborted();
  const known = views.filter(({ servers }) => servers.length > 0);
  if (known.every((a) => known.every((b) => a.servers.some((server) => b.servers.includes(server))))) return;
  const list = known.map(({ origin, servers }) => `${origin} has the servers ${servers.join(", ")}`);
  throw new OptionError(
    `the endpoints belong to different datacenters (${list.join("; ")}); list agents of one only`,
  );
}

/** None if it does not say, or knows no leader, as before it has joined. */
async function serversOf({ transport }: Network, origin: string, signal: Signal): Promise<unknown[]> {
  const get = (path: string): Promise<unknown> =>
    transport
      .send(origin, { method: "GET", path }, signal)
      .then(parse)
      .catch(() => undefined);
  const [leader, peers] = await Promise.all([get("status/leader"), get("status/peers")]);
  return leader && Array.isArray(peers) ? peers : [];
}
