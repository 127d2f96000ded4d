/** Each is PEM text, or the path of a PEM file. A file that is replaced is used for later connections. */
export interface TlsOptions {
  /** The authorities that may sign a server's certificate. Default: those that Node trusts. */
  readonly ca?: string | Uint8Array | undefined;
  /** This client's certificate, for a server that asks for one. */
  readonly cert?: string | Uint8Array | undefined;
  /** The private key of `cert`, not encrypted. */
  readonly key?: string | Uint8Array | undefined;
}
