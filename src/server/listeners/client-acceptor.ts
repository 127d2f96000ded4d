import type { X509Certificate } from "node:crypto";
import type { Socket } from "node:net";
import type { Logger } from "../../base/logger.js";
import { isLoopbackHost, plainAddress } from "../../base/urls.js";
import type { Certificates } from "../../net/tls/certificates.js";
import { FoldedLog } from "../logging/folded-log.js";
import { TlsAcceptor } from "../tls/acceptor.js";
import type { TlsConfig } from "../tls/config.js";
import { commonNameOf, notAllowed } from "../tls/identity.js";
import { refuseClient } from "./client-refusal.js";

const RECHECK_PERIOD_MS = 1000;
export const AUTH_IS_OFF =
  "this member serves only its own machine until authentication is enabled; see `tenure auth enable`";

export interface ClientAcceptorOptions {
  readonly tls?: (TlsConfig["client"] & { readonly certificates: Certificates }) | undefined;
  /** Whether other machines are served just now. Default: always. */
  readonly servesOthers?: (() => boolean) | undefined;
  readonly logger: Logger;
}

/** Who is at the other end of a connection. */
export interface RemoteClient {
  /** Added to every call. No client can send a header whose name begins with a colon. */
  readonly metadata: { readonly ":client-name": string | undefined; readonly ":client-address": string };
  /** Asked before every call. */
  isAllowed(): boolean;
}

/** Decides which connections to a client port are served, and as whom. */
export class ClientAcceptor {
  readonly log: FoldedLog;
  readonly #acceptor: TlsAcceptor | undefined;

  constructor(
    private readonly options: ClientAcceptorOptions,
    private readonly serve: (socket: Socket, client: RemoteClient) => void,
  ) {
    const { tls, logger } = options;
    this.log = new FoldedLog(logger, "a client's connection failed");
    this.#acceptor =
      tls &&
      new TlsAcceptor({
        certificates: tls.certificates,
        // gRPC offers only h2. Whoever offers both is curl or a browser, and HTTP is served over 1.1.
        protocols: ["http/1.1", "h2"],
        log: this.log,
        examine: (certificate) => notAllowed(certificate, tls.allowed),
        admit: (socket, certificate) => this.#admit(socket, tls.namesUser ? certificate : undefined),
        refuse: refuseClient,
      });
  }

  accept(socket: Socket): void {
    if (this.#acceptor) this.#acceptor.accept(socket);
    else this.#admit(socket, undefined);
  }

  close(): void {
    this.#acceptor?.close();
  }

  #admit(socket: Socket, certificate: X509Certificate | undefined): void {
    const address = plainAddress(socket.remoteAddress);
    const metadata = { ":client-name": certificate && commonNameOf(certificate), ":client-address": address };
    const local =
      isLoopbackHost(address) || (address !== "" && address === plainAddress(socket.localAddress));
    const isAllowed = local ? undefined : this.options.servesOthers;
    if (isAllowed?.() === false) {
      this.log.warn(AUTH_IS_OFF, { from: address });
      refuseClient(socket, AUTH_IS_OFF);
      return;
    }
    if (isAllowed) dropOnceDisallowed(socket, isAllowed);
    this.serve(socket, { metadata, isAllowed: isAllowed ?? (() => true) });
  }
}

/** Ends open streams too. It waits one period, so that whoever disabled authentication gets the answer. */
function dropOnceDisallowed(socket: Socket, isAllowed: () => boolean): void {
  let was = true;
  const timer = setInterval(() => {
    if (!was) socket.destroy();
    was = isAllowed();
  }, RECHECK_PERIOD_MS);
  socket.once("close", () => clearInterval(timer));
}
