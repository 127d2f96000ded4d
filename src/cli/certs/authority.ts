// The X.509 library needs this in place before it loads. Only `tenure certs` loads either.
import "reflect-metadata";
import { createPublicKey, generateKeyPairSync, randomBytes, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import { keyIn } from "../../net/tls/pem.js";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const { digitalSignature, keyCertSign, cRLSign } = x509.KeyUsageFlags;
const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;

/** Both in PEM. */
export interface Pair {
  readonly cert: string;
  readonly key: string;
}

export interface Request {
  readonly name: string;
  readonly key: string;
  readonly notBefore: Date;
  readonly notAfter: Date;
}

export function newKey(): string {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: ALGORITHM.namedCurve });
  return String(privateKey.export({ type: "pkcs8", format: "pem" }));
}

export function certifyAuthority(request: Request): Promise<string> {
  return sign(request, subjectOf(request), request.key, [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(keyCertSign | cRLSign, true),
  ]);
}

/** With hosts it is a member's, which serves and dials. With none it is a client's, and can do nothing else. */
export async function certify(authority: Pair, request: Request, hosts: readonly string[]): Promise<string> {
  const issuer = new x509.X509Certificate(authority.cert);
  const keyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const names = hosts.map((value) => ({ type: isIP(value) ? x509.IP : x509.DNS, value }) as const);
  return sign(request, issuer.subjectName, authority.key, [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(digitalSignature, true),
    new x509.ExtendedKeyUsageExtension(names.length > 0 ? [serverAuth, clientAuth] : [clientAuth]),
    ...(keyId ? [new x509.AuthorityKeyIdentifierExtension(keyId)] : []),
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ]);
}

function subjectOf({ name }: Request): x509.Name {
  return new x509.Name([{ CN: [{ utf8String: name }] }]);
}

async function sign(
  request: Request,
  issuer: x509.Name,
  issuerKey: string,
  extensions: x509.Extension[],
): Promise<string> {
  const secret = keyIn({ name: "the CA's key", text: issuerKey }).export({ type: "pkcs8", format: "der" });
  const publicKey = new x509.PublicKey(createPublicKey(request.key).export({ type: "spki", format: "der" }));
  const certificate = await x509.X509CertificateGenerator.create({
    // The first byte keeps it positive.
    serialNumber: `01${randomBytes(16).toString("hex")}`,
    subject: subjectOf(request),
    issuer,
    notBefore: request.notBefore,
    notAfter: request.notAfter,
    publicKey,
    signingKey: await webcrypto.subtle.importKey("pkcs8", secret, ALGORITHM, false, ["sign"]),
    signingAlgorithm: ALGORITHM,
    extensions: [...extensions, await x509.SubjectKeyIdentifierExtension.create(publicKey)],
  });
  return `${certificate.toString("pem")}\n`;
}
