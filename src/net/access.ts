/** Each is PEM text, or the path of a PEM file. A file that is replaced is used for later connections. */
export interface TlsOptions {
  /** The authorities that may sign a server's certificate. Default: those that Node trusts. */
  readonly ca?: string | Uint8Array | undefined;
  /** This client's certificate, for a server that asks for one. */
  readonly cert?: string | Uint8Array | undefined;
  /** The private key of `cert`, not encrypted. */
  readonly key?: string | Uint8Array | undefined;
}

/** A user of Tenure or etcd. */
export interface Credentials {
  readonly user: string;
  readonly password: string;
}

/** What a caller needs to be let in. */
export interface Access {
  /** For `https://` endpoints. With it, a bare `HOST:PORT` means TLS, and `http://` is refused. */
  readonly tls?: TlsOptions | undefined;
  /** Who to log in as, where authentication is enabled. */
  readonly auth?: Credentials | undefined;
  /** For `consul://` endpoints: the secret of an ACL token. */
  readonly aclToken?: string | undefined;
}

/** Marks a gRPC status as being about the connection: no call on it was looked at. */
export const REFUSED_HEADER = "tenure-refused";
