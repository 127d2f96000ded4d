import { startServer } from "../../harness/servers.js";
import { callConsul, startConsul } from "../support/consul.js";

/** All of a test's clients share one address. */
const ROOMY = { limits: { http_max_conns_per_client: 5000 } };

export const asConsul = (url) => url.replace(/^http/, "consul");

/** Drives a program that speaks Consul's API: "consul" or "tenure". */
export function consulDriver(program) {
  return {
    capabilities: { fairQueue: false, kv: true, watchHistory: false, minTtl: 10_000, maxTtl: 60_000 },
    start: async () =>
      program === "tenure" ? startServer(program) : (await startConsul(1, ROOMY)).members[0],
    address: (urls) => ({ endpoints: urls.map(asConsul) }),
    // Tests wait out the lock delay of a revoked tenure, so even a long one is brief.
    fitTtl: (ttlMs) => Math.min(Math.max(ttlMs, 10_000), 20_000),
    async revoke(server, key) {
      const [{ Session }] = await callConsul(server, "GET", `kv/${key}`);
      await callConsul(server, "PUT", `session/destroy/${Session}`);
    },
  };
}
