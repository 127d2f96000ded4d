// CAs that sign other CAs and revocation lists, which `tenure certs` never makes.
import "reflect-metadata";
import { KeyObject, webcrypto, X509Certificate } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as x509 from "@peculiar/x509";
import { certify, newKey } from "../../src/cli/certs/authority.js";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const inDays = (days) => new Date(Date.now() + days * 24 * 3_600_000);

/** A root, or with a `parent` an intermediate. `ca` is a file that holds its certificate alone. */
export async function makeAuthority(directory, name, { parent = undefined, endsInDays = 10 } = {}) {
  const write = (file, text) => {
    writeFileSync(join(directory, file), text);
    return join(directory, file);
  };
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: parent?.certificate.subjectName ?? `CN=${name}`,
    notBefore: inDays(-10),
    notAfter: inDays(endsInDays),
    publicKey: keys.publicKey,
    signingKey: (parent?.keys ?? keys).privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [new x509.BasicConstraintsExtension(true, undefined, true)],
  });
  const pem = `${certificate.toString("pem")}\n`;
  const pair = { cert: pem, key: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }) };
  const ca = write(`${name}.crt`, pem);
  return {
    ...{ ca, pem, keys, certificate },
    async issue(subject, { hosts = [] } = {}) {
      const request = { name: subject, key: newKey(), notBefore: inDays(-1), notAfter: inDays(1) };
      const cert = write(`${name}-${subject}.crt`, await certify(pair, request, hosts));
      return { ca, cert, key: write(`${name}-${subject}.key`, request.key) };
    },
    /** A revocation list of these authorities or issued files, in PEM. */
    async revoke(...revoked) {
      const list = await x509.X509CrlGenerator.create({
        issuer: certificate.subjectName,
        thisUpdate: inDays(-1),
        nextUpdate: inDays(1),
        signingKey: keys.privateKey,
        signingAlgorithm: ALGORITHM,
        entries: revoked.map((each) => ({
          serialNumber: new X509Certificate(readFileSync(each.cert ?? each.ca)).serialNumber,
          reason: x509.X509CrlReason.cACompromise,
        })),
      });
      return `${x509.PemConverter.encode(list.rawData, "X509 CRL")}\n`;
    },
  };
}
