import { resolveHost } from "../../../net/resolve.js";
import type { Client } from "../../api.js";
import { parseEndpoints } from "../endpoints.js";
import type { Opening } from "../open.js";
import { connectEtcd } from "./engine.js";
import { openTarget } from "./target.js";

export async function open({ endpoints, options, ...surroundings }: Opening): Promise<Client> {
  const origins = parseEndpoints(endpoints, options.tls !== undefined);
  const { dial, auth } = await openTarget(origins, options);
  const { timeout: timeoutMs, signal } = options;
  return connectEtcd({
    ...surroundings,
    endpoints: origins,
    resolve: resolveHost,
    dial,
    auth,
    timeoutMs,
    signal,
  });
}
