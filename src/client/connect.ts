// The one place where the client meets the real clock, randomness and process.

import { hostname } from "node:os";
import { systemClock } from "../base/clock.js";
import { systemRandom } from "../base/random.js";
import type { Client, ConnectOptions } from "./api.js";
import { aDuration, aSignal, checkOptions, someSecrets } from "./checks.js";
import { createClient } from "./client.js";
import { splitEndpoints } from "./engines/endpoints.js";
import { openEngine } from "./engines/open.js";
import { ENDPOINT_DEFAULT } from "./engines/origins.js";

const isText = (value: unknown): boolean => typeof value === "string" && value !== "";
const OPTIONS = {
  timeout: aDuration(1),
  signal: aSignal,
  // The engine checks it, and does not show it.
  aclToken: () => {},
  tls: someSecrets(
    ["ca", "cert", "key"],
    "PEM text or the path of a file",
    (value) => value === undefined || isText(value) || value instanceof Uint8Array,
  ),
  auth: someSecrets(["user", "password"], "a string that is not empty", isText),
};

/**
 * Connects to Tenure or etcd, to `consul://HOST:PORT` or to `kubernetes://NAMESPACE`. The client keeps the
 * process alive until `close()`.
 *
 * @param endpoints Members of one cluster: an array, or a string with commas. Default: `127.0.0.1:2379`.
 * @example
 * const client = await connect("http://10.0.0.1:2379,http://10.0.0.2:2379");
 * const lock = await client.lock("migrate");
 * await lock.kv.put("schema/version", "7");
 * await client.close();
 */
export async function connect(
  endpoints: string | readonly string[] = ENDPOINT_DEFAULT,
  options: ConnectOptions = {},
): Promise<Client> {
  checkOptions("connect()", options, OPTIONS);
  const warn = (error: unknown): void => process.emitWarning(error instanceof Error ? error : String(error));
  const system = { clock: systemClock, random: systemRandom, warn };
  const engine = await openEngine({ ...system, endpoints: splitEndpoints(endpoints), options });
  return createClient(engine, { ...system, processName: `${hostname()}-${process.pid}` });
}
