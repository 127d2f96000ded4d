import { connect as connectPlain, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { endpointOf, isSecure } from "../../base/urls.js";
import type { Certificates } from "./certificates.js";

/** Connects to a URL. Over TLS, nothing that is written leaves before the server's certificate is verified. */
export function openSocket(url: string, certificates: Certificates | undefined, protocol?: string): Socket {
  const { host, port } = endpointOf(url);
  if (!isSecure(url)) return connectPlain({ host, port, noDelay: true });
  return connectTls({
    host,
    port,
    // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
    rejectUnauthorized: true,
    ...(isIP(host) === 0 && { servername: host }),
    ...(protocol && { ALPNProtocols: [protocol] }),
    ...(certificates && { secureContext: certificates.current.context }),
  }).setNoDelay();
}
