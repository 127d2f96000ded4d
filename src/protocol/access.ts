import type { TlsOptions } from "../net/tls/options.js";

export type { TlsOptions };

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
