import http, { type ClientRequest, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import type { ConnectionOptions } from "node:tls";
import { endpointOf, isSecure } from "../../base/urls.js";
import type { Certificates } from "../../net/tls/certificates.js";

/** A copy keeps an idle connection for longer than its callers do, so that none closes under a request. */
export const IDLE_MS = { caller: 30_000, copy: 65_000 } as const;

/** A busy leader is slow to accept connections, so those of one burst are kept for the next. */
const IDLE_MAX_CONNECTIONS = 4096;

export interface Outgoing {
  readonly method: string | undefined;
  readonly path: string | undefined;
  readonly headers: OutgoingHttpHeaders;
}

/** Opens requests on kept connections, and tells those that were never sent from those that may have been. */
export class Dialer {
  #plain: http.Agent | undefined;
  #secure: https.Agent | undefined;

  constructor(private readonly certificates: Certificates | undefined) {}

  /** Nothing leaves until `ready`, called once there is a connection, writes to the request or ends it. */
  open(origin: string, outgoing: Outgoing, ready: () => void): ClientRequest {
    const secure = isSecure(origin);
    const { host, port } = endpointOf(origin);
    const options = { host, port, ...outgoing, agent: this.#agent(secure) };
    const request = secure ? https.request({ ...options, ...this.#tlsFor(host) }) : http.request(options);
    return request.once("socket", (socket) => {
      if (request.reusedSocket) ready();
      else socket.once(secure ? "secureConnect" : "connect", ready);
    });
  }

  /** Closes every connection. It can still be used. */
  hangUp(): void {
    this.#plain?.destroy();
    this.#secure?.destroy();
  }

  #tlsFor(host: string): ConnectionOptions {
    return {
      // Left alone, Node would check the certificate against the Host header, which a forwarded request keeps.
      servername: isIP(host) ? "" : host,
      secureContext: this.certificates?.current.context,
      // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
      rejectUnauthorized: true,
    };
  }

  #agent(secure: boolean): http.Agent {
    const kept = { keepAlive: true, maxFreeSockets: IDLE_MAX_CONNECTIONS, timeout: IDLE_MS.caller };
    if (!secure) {
      this.#plain ??= new http.Agent(kept);
      return this.#plain;
    }
    this.#secure ??= new https.Agent(kept);
    return this.#secure;
  }
}
