// A page in the user's browser can send requests to any address that the user's machine reaches. Either it
// does so from its own origin, which the browser names, or it points its own host name at this member.
import type { IncomingMessage, ServerResponse } from "node:http";
import { isIP } from "node:net";
import { failure } from "../../api/admin/route.js";
import { isLoopbackHost, plainAddress } from "../../base/urls.js";
import { VERSION } from "../../base/version.js";
import { DASHBOARD_PATH } from "../../protocol/dashboard.js";

export interface KnownHosts {
  /** Those in this member's URLs, and in --host-whitelist. */
  readonly names: readonly string[];
  /** Whether they bind every plain request, as they do once --host-whitelist is given. */
  readonly always: boolean;
}

/** Answers a request that may be a foreign page's, and says whether it did. */
export function refuseForeignPage(
  request: IncomingMessage,
  response: ServerResponse,
  known: KnownHosts,
): boolean {
  const refusal = refusalOf(request, known);
  if (refusal === undefined) return false;
  const { status, contentType, body } = failure(403, ...refusal);
  const headers = { "content-type": contentType, "x-content-type-options": "nosniff", connection: "close" };
  response.writeHead(status, { ...headers, "tenure-version": VERSION }).end(body);
  return true;
}

function refusalOf(
  { headers, method, socket, url = "" }: IncomingMessage,
  known: KnownHosts,
): [string, string] | undefined {
  const { host = "", origin, "sec-fetch-site": site = "none", "sec-fetch-dest": destination } = headers;
  const secure = "encrypted" in socket;
  const followsLink = method === "GET" && destination === "document";
  const forDashboard = url.startsWith(DASHBOARD_PATH);
  // A proxy may have changed the scheme and host that the page's scripts name, but not the browser's own verdict.
  const vouched = forDashboard && site === "same-origin";
  if (
    (origin !== undefined && !vouched && origin !== `${secure ? "https" : "http"}://${host}`) ||
    (site !== "none" && site !== "same-origin" && !followsLink)
  ) {
    return ["origin", "a web page from elsewhere may not call this server"];
  }
  // The dashboard is a page of this very origin. Browsers send Origin with every method that can write.
  if (origin !== undefined && method !== "GET" && method !== "HEAD")
    return ["origin", "a web page may only read from this server"];

  // Over TLS the browser has checked the name. On a network, programs use names that no flag lists.
  const mayBeRebound =
    known.always || origin !== undefined || forDashboard || isLoopbackHost(plainAddress(socket.localAddress));
  if (secure || !mayBeRebound || host === "") return undefined;
  const name = host
    .toLowerCase()
    .replace(/:\d+$/, "")
    .replace(/^\[(.*)\]$/, "$1");
  if (isIP(name) !== 0 || name === "localhost" || known.names.includes(name)) return undefined;
  return ["host", "this server is not known by the name in the Host header; add it to --host-whitelist"];
}
