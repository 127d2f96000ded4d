import { constants, X509Certificate } from "node:crypto";
import type { Socket } from "node:net";
import { createServer, type Server, type TLSSocket } from "node:tls";
import { codeOf, messageOf } from "../../base/errors.js";
import { plainAddress } from "../../base/urls.js";
import type { Certificates } from "../../net/tls/certificates.js";
import type { Trust } from "../../net/tls/distrust.js";
import { alertOf, CERTIFICATE_FAULTS } from "../../net/tls/faults.js";
import { lapseOf, nameIn } from "../../net/tls/pem.js";
import type { FoldedLog } from "../logging/folded-log.js";
import { hostsOf, isFor } from "./identity.js";

const HANDSHAKE_MAX_MS = 10_000;
const HANDSHAKE_RECORD = 0x16;

export const TLS_ON_PLAIN_PORT = "it spoke TLS, but this port is plain; use http://, or listen on https://";
const PLAIN_ON_TLS_PORT = "this port speaks TLS, and the connection did not; use https://";

export function beginsTls(bytes: Uint8Array): boolean {
  return bytes[0] === HANDSHAKE_RECORD;
}

export interface AcceptorOptions {
  readonly certificates: Certificates;
  readonly protocols?: string[];
  readonly log: FoldedLog;
  /** Says what is wrong with a certificate that its CA did sign. */
  examine(certificate: X509Certificate, address: string): string | undefined | Promise<string | undefined>;
  admit(socket: TLSSocket, certificate: X509Certificate | undefined): void;
  /** Tells the other side why in its own protocol, since Node sends no TLS alert for a certificate. */
  refuse(socket: Socket, why: string): void;
}

type Ends = Partial<Pick<Socket, "remoteAddress" | "localAddress">>;

/** TLS on connections that someone else accepts. Node encrypts on the socket's own handle, with no stream between. */
export class TlsAcceptor {
  readonly #server: Server;
  readonly #ends = new WeakMap<object, Ends>();
  /** What each handshake began with. */
  readonly #trusts = new WeakMap<object, Trust>();
  #loaded: Certificates["current"] | undefined;
  #closed = false;

  constructor(private readonly options: AcceptorOptions) {
    this.#server = createServer({
      handshakeTimeout: HANDSHAKE_MAX_MS,
      requestCert: options.certificates.current.options.ca !== undefined,
      // `#secured` does the rejecting, so that it can say why.
      rejectUnauthorized: false,
      ...(options.protocols && { ALPNProtocols: options.protocols }),
    });
    this.#server.on("secureConnection", (socket) => void this.#secured(socket));
    this.#server.on("tlsClientError", (error, socket) => {
      this.#failed(error, socket);
      socket.destroy();
    });
  }

  accept(socket: Socket): void {
    const deadline = setTimeout(() => socket.destroy(), HANDSHAKE_MAX_MS);
    socket.once("close", () => clearTimeout(deadline));
    socket.once("readable", () => {
      clearTimeout(deadline);
      const first: Buffer | null = socket.read();
      if (first === null) return void socket.destroy();
      socket.unshift(first);
      if (!beginsTls(first)) return this.#refuse(socket, PLAIN_ON_TLS_PORT);
      this.#ends.set(socket, { remoteAddress: socket.remoteAddress, localAddress: socket.localAddress });
      this.#takeUpCertificates();
      this.#trusts.set(socket, this.options.certificates.current.trust);
      this.#server.emit("connection", socket);
    });
  }

  /** From now on, a broken handshake is this side's doing. */
  close(): void {
    this.#closed = true;
  }

  #takeUpCertificates(): void {
    const { current } = this.options.certificates;
    if (current === this.#loaded) return;
    this.#loaded = current;
    // A resumed session would skip the check of a certificate that has since expired.
    this.#server.setSecureContext({ ...current.options, secureOptions: constants.SSL_OP_NO_TICKET });
    // Node's server drops this one option. Where it lacks the method, as before 22.9, such a chain is only refused.
    if (current.options.allowPartialTrustChain)
      Reflect.get(this.#server, "_sharedCreds")?.context.setAllowPartialTrustChain?.();
  }

  async #secured(socket: TLSSocket): Promise<void> {
    socket.on("error", () => socket.destroy());
    socket.disableRenegotiation();
    const { remoteAddress, localAddress } = socket;
    // Node's own clients judge a server after the handshake, and leave without a word.
    socket.once("end", () => socket.bytesRead === 0 && this.#hungUp(socket, remoteAddress, localAddress));
    if (this.#loaded?.options.ca === undefined) return this.options.admit(socket, undefined);

    const raw: Buffer | undefined = socket.getPeerCertificate()?.raw;
    if (raw === undefined)
      return this.#refuse(socket, "a client certificate is required, and none was given");
    const certificate = new X509Certificate(raw);
    const { certificates } = this.options;
    certificates.track(
      socket,
      this.#trusts.get(Reflect.get(socket, "_parent")) ?? certificates.current.trust,
    );
    const fault = socket.authorized
      ? await this.options.examine(certificate, plainAddress(remoteAddress))
      : unverified(certificate, String(socket.authorizationError));
    if (socket.destroyed) return;
    if (fault === undefined) this.options.admit(socket, certificate);
    else this.#refuse(socket, `the client certificate ${nameIn(certificate.subject)} ${fault}`);
  }

  #refuse(socket: Socket, why: string): void {
    this.options.log.warn(why, { from: socket.remoteAddress });
    this.options.refuse(socket, why);
  }

  #failed(error: Error, socket: TLSSocket): void {
    // A closed socket has forgotten its addresses. Should Node drop this field, the log only says less.
    const { remoteAddress, localAddress } = this.#ends.get(Reflect.get(socket, "_parent")) ?? {};
    const alert = alertOf(error);
    if (codeOf(error) === "ECONNRESET" || /certificate|unknown ca/.test(alert ?? "")) {
      this.#hungUp(socket, remoteAddress, localAddress, alert);
      return;
    }
    const reason = "reason" in error ? error.reason : messageOf(error);
    this.options.log.warn(`the TLS handshake failed: ${reason}`, { from: remoteAddress });
  }

  /** The other side seldom says what it disliked, but this side can look at what it showed. */
  #hungUp(socket: TLSSocket, from: string | undefined, at: string | undefined, alert?: string): void {
    const own = this.#loaded?.own;
    if (this.#closed || own === undefined) return;
    const host = ("servername" in socket && socket.servername) || plainAddress(at);
    const likelyFault =
      lapseOf(own) ??
      (typeof host === "string" && host !== "" && !isFor(own, host)
        ? `is not for ${host.slice(0, 253)}, but for ${hostsOf(own)}`
        : `is signed by ${nameIn(own.issuer)}, which it may not trust`);
    const act = alert ? `refused (${alert})` : "hung up on seeing";
    this.options.log.warn(`it ${act} this member's certificate, which ${likelyFault}`, { from });
  }
}

function unverified(certificate: X509Certificate, code: string): string {
  const fault = CERTIFICATE_FAULTS[code] ?? `could not be verified (${code})`;
  return lapseOf(certificate) ?? `${fault} (its issuer is ${nameIn(certificate.issuer)})`;
}
