/** A file that is read again from time to time, or the content itself. */
export type Source = { readonly path: string } | { readonly text: string };

export interface Plugin {
  readonly apiVersion: string;
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly installHint: string;
  /** Present if the plugin asks to be told of the cluster. */
  readonly cluster: { readonly config: unknown } | undefined;
}

/** How to reach a cluster, and as whom. */
export interface Profile {
  /** It may have a path, and has no slash at the end. */
  readonly server: string;
  /** For an endpoint that names none. */
  readonly namespace: string;
  readonly serverName?: string | undefined;
  readonly insecure?: boolean;
  readonly ca?: Source | undefined;
  readonly cert?: Source | undefined;
  readonly key?: Source | undefined;
  readonly token?: Source | undefined;
  readonly plugin?: Plugin | undefined;
}
