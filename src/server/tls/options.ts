/** etcd's TLS flags. Each file is PEM, and is read again when it is replaced. */
export interface TlsServeOptions {
  /** What `https://` client URLs show. With it, the default client URL is `https://`. */
  readonly certFile?: string;
  readonly keyFile?: string;
  /** Every client must show a certificate that one of these authorities signed. */
  readonly trustedCaFile?: string;
  /** The common name in a client's certificate is also its user. Needs `trustedCaFile`. */
  readonly clientCertAuth?: boolean;
  /** Client certificates that have been revoked. */
  readonly clientCrlFile?: string;
  /** A client's certificate must be for one of these hosts, with commas between. */
  readonly clientCertAllowedHostname?: string;
  /** What this member shows to the others. With it, the default peer URL is `https://`. */
  readonly peerCertFile?: string;
  readonly peerKeyFile?: string;
  /** What it shows when it is the one that dials. Default: `peerCertFile` and `peerKeyFile`. */
  readonly peerClientCertFile?: string;
  readonly peerClientKeyFile?: string;
  /** Every peer must show a certificate that one of these authorities signed. */
  readonly peerTrustedCaFile?: string;
  /** Insists on `peerTrustedCaFile`. */
  readonly peerClientCertAuth?: boolean;
  readonly peerCrlFile?: string;
  /** A peer's certificate must have one of these common names, with commas between. */
  readonly peerCertAllowedCn?: string;
  /** A peer's certificate must be for one of these hosts, with commas between. */
  readonly peerCertAllowedHostname?: string;
  /** A peer may connect from an address that its certificate does not name, as through NAT. */
  readonly peerSkipClientSanVerification?: boolean;
  /** Default: `TLS1.2`. */
  readonly tlsMinVersion?: "TLS1.2" | "TLS1.3";
  readonly tlsMaxVersion?: "TLS1.2" | "TLS1.3";
  /** For TLS 1.2, by their IANA names, with commas between. Default: Node's. */
  readonly cipherSuites?: string;
}
