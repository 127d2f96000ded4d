// OpenSSL judges a certificate only in a handshake. This finds the open connections that it would now refuse. To be
// wrong here costs only a new connection, and that is judged in full.
import { X509Certificate } from "node:crypto";
import type { DetailedPeerCertificate, TLSSocket } from "node:tls";

const DER_INTEGER = 0x02;
const DER_TIMES = [0x17, 0x18];
const CHAIN_MAX = 16;

/** Whom one side trusts. */
export interface Trust {
  readonly authorities: readonly X509Certificate[];
  /** The revocation lists, in DER. */
  readonly revocations: Buffer;
}

export function trustOf(authorities: readonly X509Certificate[] = [], crl = ""): Trust {
  const lists = [...crl.matchAll(/-----BEGIN X509 CRL-----([^-]*)/g)];
  return {
    authorities,
    revocations: Buffer.concat(lists.map(([, body = ""]) => Buffer.from(body, "base64"))),
  };
}

/** Whether a certificate of the other side's chain has been revoked since `then`, or was a CA that has been dropped. */
export function isDistrusted(socket: TLSSocket, then: Trust, now: Trust): boolean {
  const dropped = then.authorities.filter((each) => !hasKeyOf(now.authorities, each));
  if (dropped.length === 0 && now.revocations.equals(then.revocations)) return false;
  return chainOf(socket).some((each) => hasKeyOf(dropped, each) || lists(now, each));
}

function hasKeyOf(authorities: readonly X509Certificate[], { publicKey }: X509Certificate): boolean {
  return authorities.some((each) => each.publicKey.equals(publicKey));
}

/** Parsing a long list would hold up the event loop, so this looks for the serial number with a time after it. */
function lists({ revocations }: Trust, { serialNumber }: X509Certificate): boolean {
  const serial = Buffer.from(/^[89A-F]/.test(serialNumber) ? `00${serialNumber}` : serialNumber, "hex");
  return DER_TIMES.some((time) =>
    revocations.includes(Buffer.of(DER_INTEGER, serial.length, ...serial, time)),
  );
}

function chainOf(socket: TLSSocket): X509Certificate[] {
  const chain: X509Certificate[] = [];
  let link: DetailedPeerCertificate | undefined = socket.getPeerCertificate(true);
  while (link?.raw && chain.length < CHAIN_MAX) {
    chain.push(new X509Certificate(link.raw));
    link = link.issuerCertificate === link ? undefined : link.issuerCertificate;
  }
  return chain;
}
