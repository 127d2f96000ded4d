import { resolveHost } from "../../../net/resolve.js";
import type { Client } from "../../api.js";
import type { Opening } from "../open.js";
import { originsOf } from "./address.js";
import { connectConsul } from "./engine.js";
import { openTransport } from "./http.js";

const TIMEOUT_DEFAULT_MS = 10_000;

export async function open({ endpoints, options, ...surroundings }: Opening): Promise<Client> {
  const origins = originsOf(endpoints, options);
  const transport = await openTransport(options);
  const { timeout: timeoutMs = TIMEOUT_DEFAULT_MS, signal } = options;
  return connectConsul({ ...surroundings, origins, resolve: resolveHost, transport, timeoutMs, signal });
}
