import { HttpClient } from "../../net/http-client.js";
import type { Certificates } from "../../net/tls/certificates.js";

/** A copy keeps an idle connection for longer than its callers do, so that none closes under a request. */
export const IDLE_MS = { caller: 30_000, copy: 65_000 } as const;

/** A busy leader is slow to accept connections, so those of one burst are kept for the next. */
const IDLE_MAX_CONNECTIONS = 4096;

/** For calling the copies of a service. */
export function createHttpClient(certificates: Certificates | undefined): HttpClient {
  return new HttpClient({ certificates, maxFreeSockets: IDLE_MAX_CONNECTIONS, timeout: IDLE_MS.caller });
}
