import { X509Certificate } from "node:crypto";
import { connect as connectPlain, isIP, type LookupFunction, type Socket } from "node:net";
import { type ConnectionOptions, checkServerIdentity, connect as connectTls, TLSSocket } from "node:tls";
import { codeOf } from "../../base/errors.js";
import { endpointOf, isSecure } from "../../base/urls.js";
import type { Certificates } from "./certificates.js";
import { refusesCertificate, UnwantedCertificate } from "./faults.js";

export interface SocketOptions {
  /** To ask for by ALPN. */
  readonly protocol?: string;
  /** One of the addresses of the URL's host. The certificate must still be for the host's name. */
  readonly address?: string | undefined;
  readonly lookup?: LookupFunction | undefined;
  /** For a caller whose TLS settings come from elsewhere than `Certificates`. They override those made here. */
  readonly tls?: ConnectionOptions | undefined;
  /** The address to connect from, over TLS. */
  readonly from?: string | undefined;
  /** Says what is wrong with a certificate that is otherwise right for the host. */
  readonly examine?: (certificate: X509Certificate) => string | undefined;
}

const established = new WeakSet<Socket>();

/** Calls back once a socket from `openSocket` is connected and its server verified, or now if it is. */
export function onceEstablished(socket: Socket, callback: () => void): void {
  if (established.has(socket)) callback();
  else socket.once(socket instanceof TLSSocket ? "secureConnect" : "connect", callback);
}

/** Whether a request that failed so, on a socket from `openSocket`, can have reached the server. */
export function mayHaveArrived(socket: Socket | null, error: unknown): boolean {
  return socket !== null && established.has(socket) && !refusesCertificate(error);
}

/** By a close or a reset, as a plain server may do either. So may a dying one, so it is no proof of a fault. */
export function handshakeCut(socket: Socket | null, error: unknown): string | undefined {
  const cut = socket instanceof TLSSocket && !established.has(socket) && isHangUp(error);
  return cut ? "it hung up during the TLS handshake; if it does not speak TLS, use http://" : undefined;
}

export function isHangUp(error: unknown): boolean {
  return codeOf(error) === "ECONNRESET" || codeOf(error) === "EPIPE";
}

/** Connects to a URL. Over TLS, nothing that is written leaves before the server's certificate is verified. */
export function openSocket(
  url: string,
  certificates: Certificates | undefined,
  options: SocketOptions = {},
): Socket {
  const socket = dial(url, certificates, options);
  if (certificates && socket instanceof TLSSocket) {
    const { trust } = certificates.current;
    socket.once("secureConnect", () => certificates.track(socket, trust));
  }
  onceEstablished(socket, () => established.add(socket));
  return socket;
}

function dial(
  url: string,
  certificates: Certificates | undefined,
  { protocol, address, lookup, tls, from, examine }: SocketOptions,
): Socket {
  const { host, port } = endpointOf(url);
  if (!isSecure(url)) return connectPlain({ host: address ?? host, port, lookup, noDelay: true });
  return connectTls({
    host: address ?? host,
    port,
    lookup,
    // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off.
    rejectUnauthorized: true,
    checkServerIdentity(name, shown) {
      const fault = examine?.(new X509Certificate(shown.raw));
      return checkServerIdentity(name, shown) ?? (fault ? new UnwantedCertificate(fault) : undefined);
    },
    ...(isIP(host) === 0 && { servername: host }),
    ...(from && isIP(from) === isIP(host) && { localAddress: from }),
    ...(protocol && { ALPNProtocols: [protocol] }),
    ...(certificates && { secureContext: certificates.current.context }),
    ...tls,
  }).setNoDelay();
}
