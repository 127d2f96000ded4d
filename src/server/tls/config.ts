import { getCiphers, type SecureVersion } from "node:tls";
import { OptionError } from "../../base/errors.js";
import type { CertificateSource } from "../../net/tls/certificates.js";
import { flagOf, listOf, needs, type OptionName, switchOf, textOf } from "../config/option-values.js";
import type { ServeOptions } from "../config/options.js";

/** What is asked of a certificate beyond its CA's signature. An empty list allows any. */
export interface Allowed {
  readonly names: readonly string[];
  readonly hosts: readonly string[];
}

/** As in etcd, a port whose source has a CA requires a certificate of whoever connects. */
export interface TlsConfig {
  readonly client: {
    readonly source: CertificateSource;
    readonly allowed: Allowed;
    readonly namesUser: boolean;
  };
  readonly peer: {
    readonly source: CertificateSource;
    readonly dialSource: CertificateSource;
    readonly allowed: Allowed;
    readonly checksAddress: boolean;
  };
}

const VERSIONS = new Map<unknown, SecureVersion>([
  ["TLS1.2", "TLSv1.2"],
  ["TLS1.3", "TLSv1.3"],
]);
/** As in etcd, these cannot be turned off. */
const TLS_1_3_SUITES = ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"];

export function tlsConfigOf(options: ServeOptions): TlsConfig {
  needs(options, "certFile", "keyFile", "trustedCaFile");
  needs(options, "keyFile", "certFile");
  needs(options, "trustedCaFile", "clientCertAuth", "clientCrlFile", "clientCertAllowedHostname");
  needs(options, "peerCertFile", "peerKeyFile", "peerTrustedCaFile");
  needs(options, "peerKeyFile", "peerCertFile");
  needs(options, "peerClientCertFile", "peerClientKeyFile");
  needs(options, "peerClientKeyFile", "peerClientCertFile");
  needs(
    options,
    "peerTrustedCaFile",
    "peerClientCertAuth",
    "peerCrlFile",
    "peerCertAllowedCn",
    "peerCertAllowedHostname",
  );
  switchOf(options, "peerClientCertAuth");

  const protocol = protocolOf(options);
  const sourceOf = (...names: OptionName[]): CertificateSource => {
    const [cert, key, ca, crl] = names.map((name) => textOf(options, name));
    return { cert, key, ca, crl, protocol };
  };
  const peerSource = sourceOf("peerCertFile", "peerKeyFile", "peerTrustedCaFile", "peerCrlFile");
  return {
    client: {
      source: sourceOf("certFile", "keyFile", "trustedCaFile", "clientCrlFile"),
      allowed: { names: [], hosts: listOf(options, "clientCertAllowedHostname") },
      namesUser: switchOf(options, "clientCertAuth"),
    },
    peer: {
      source: peerSource,
      dialSource:
        options.peerClientCertFile === undefined
          ? peerSource
          : sourceOf("peerClientCertFile", "peerClientKeyFile", "peerTrustedCaFile", "peerCrlFile"),
      allowed: {
        names: listOf(options, "peerCertAllowedCn"),
        hosts: listOf(options, "peerCertAllowedHostname"),
      },
      checksAddress: !switchOf(options, "peerSkipClientSanVerification"),
    },
  };
}

function protocolOf(options: ServeOptions): NonNullable<CertificateSource["protocol"]> {
  const versionOf = (name: OptionName, otherwise: string): SecureVersion => {
    const version = VERSIONS.get(options[name] ?? otherwise);
    if (version === undefined) throw new OptionError(`${flagOf(name)} is TLS1.2 or TLS1.3`);
    return version;
  };
  const [minVersion, maxVersion] = [
    versionOf("tlsMinVersion", "TLS1.2"),
    versionOf("tlsMaxVersion", "TLS1.3"),
  ];
  if (minVersion > maxVersion) throw new OptionError("--tls-min-version is above --tls-max-version");
  const suites = listOf(options, "cipherSuites").map(openSslName);
  const ciphers = [...new Set([...TLS_1_3_SUITES, ...suites])].join(":");
  return { minVersion, maxVersion, ...(suites.length > 0 && { ciphers }) };
}

function openSslName(suite: string): string {
  if (TLS_1_3_SUITES.includes(suite)) return suite;
  const name = suite
    .replace(/^TLS_(RSA_)?|WITH_|CBC_|(?<=AES)_|(?<=POLY1305)_SHA256/g, "")
    .replaceAll("_", "-");
  if (suite.startsWith("TLS_") && getCiphers().includes(name.toLowerCase())) return name;
  throw new OptionError(
    `--cipher-suites: ${JSON.stringify(suite)} is unknown or too weak. Name one such as TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256`,
  );
}
