// Turns OpenSSL's codes into sentences that say which certificate is at fault, and how.
import type { X509Certificate } from "node:crypto";
import { codeOf, messageOf } from "../../base/errors.js";
import { lapseOf, nameIn } from "./pem.js";

const UNTRUSTED = "is not signed by a trusted CA";

/** By the verifier's code, each as the rest of a sentence about a certificate. */
export const CERTIFICATE_FAULTS: Readonly<Record<string, string>> = {
  CERT_HAS_EXPIRED: "has expired, or its CA's has",
  CERT_NOT_YET_VALID: "is not yet valid; check both clocks",
  CERT_REVOKED: "has been revoked",
  CRL_HAS_EXPIRED: "cannot be checked, as the revocation list has expired",
  UNABLE_TO_GET_CRL: "cannot be checked, as there is no revocation list of its CA",
  INVALID_PURPOSE: "is not meant for this use; see its extended key usage",
  CERT_SIGNATURE_FAILURE: UNTRUSTED,
  DEPTH_ZERO_SELF_SIGNED_CERT: `${UNTRUSTED}, but by itself`,
  SELF_SIGNED_CERT_IN_CHAIN: UNTRUSTED,
  UNABLE_TO_GET_ISSUER_CERT: UNTRUSTED,
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: UNTRUSTED,
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: UNTRUSTED,
};

export class UnwantedCertificate extends Error {}

/** The name of the alert with which the other side ended a handshake, such as "bad certificate". */
export function alertOf(error: unknown): string | undefined {
  return /(?:ssl|tls)[\w/]* alert ([a-z ]+)/.exec(messageOf(error))?.[1];
}

/**
 * In TLS 1.3 a client's certificate is refused after the handshake, yet before its request is read. Any
 * other fault that late may have come in place of the answer.
 */
export function refusesCertificate(error: unknown): boolean {
  return /certificate|unknown ca|decrypt error/.test(alertOf(error) ?? "");
}

/** Why a connection that this side made failed, if TLS is the reason. */
export function dialFault(error: unknown, own: X509Certificate | undefined): string | undefined {
  const code = codeOf(error) ?? "";
  const fault = error instanceof UnwantedCertificate ? error.message : CERTIFICATE_FAULTS[code];
  if (fault?.startsWith(UNTRUSTED)) return `its certificate ${fault}; give the CA that signed it`;
  if (fault) return `its certificate ${fault}`;
  if (code === "ERR_TLS_CERT_ALTNAME_INVALID") {
    // Node's own error for a wrong name has these fields.
    const { host, cert } = error as { host?: string; cert?: { subjectaltname?: string } };
    return `its certificate is not for ${host}, but for ${cert?.subjectaltname?.slice(0, 300) ?? "no host"}`;
  }
  if (/wrong version number|packet length too long/.test(messageOf(error))) {
    return "it does not speak TLS; use http://, or give it a certificate";
  }
  const alert = alertOf(error);
  if (alert === undefined) return undefined;
  if (!refusesCertificate(error)) return `it refused the TLS handshake (${alert})`;
  if (own === undefined) return "it requires a client certificate, and none was given";
  const why = lapseOf(own) ?? `is signed by ${nameIn(own.issuer)}, which it may not trust`;
  return `it refused the client certificate ${nameIn(own.subject)} (${alert}), which ${why}`;
}
