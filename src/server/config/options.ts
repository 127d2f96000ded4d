import type { TlsServeOptions } from "../tls/options.js";

/** How to run a member. Each option is the flag of `tenure serve` with the same name, and has its default. */
export interface ServeOptions extends TlsServeOptions {
  /** This member's name in `initialCluster`. Default: `default`. */
  readonly name?: string;
  /** Where the log and snapshots live. It is made if missing. Default: `<name>.tenure`. */
  readonly dataDir?: string;
  /** Port 0 takes a free one. Default: `http://127.0.0.1:2379`. */
  readonly listenClientUrls?: string | readonly string[];
  /** Where clients can reach this member. Default: the listen URLs. */
  readonly advertiseClientUrls?: string | readonly string[];
  /** Default: `http://127.0.0.1:2380`, or a free port if the client port is 0. */
  readonly listenPeerUrls?: string | readonly string[];
  /** Where the other members can reach this one. Default: the listen URLs. */
  readonly initialAdvertisePeerUrls?: string | readonly string[];
  /** More ports, which serve only metrics and health. */
  readonly listenMetricsUrls?: string | readonly string[];
  /** Every founding member, as `a=http://10.0.0.1:2380,b=…`. Default: this member alone. */
  readonly initialCluster?: string;
  /** `existing` takes the place that `member add` kept, and `initialCluster` says whom to ask. Default: `new`. */
  readonly initialClusterState?: "new" | "existing";
  /** A new cluster counts its revisions from here with no jumps, so a loss of data repeats tokens. Default: the clock. */
  readonly initialRevision?: number;
  /** Client URLs of a cluster to join. Ignored once the data directory belongs to one. */
  readonly join?: string | readonly string[];
  /** The CA of the members at `join`. Default: `trustedCaFile`, or else `peerTrustedCaFile`. */
  readonly joinCacert?: string;
  /** What to show them. Default: `certFile` and `keyFile`. */
  readonly joinCert?: string;
  readonly joinKey?: string;
  /** Who to join as, where authentication is enabled. */
  readonly joinUser?: string;
  readonly joinPassword?: string;
  readonly joinPasswordFile?: string;
  /** Joins to replicate and serve, never to vote. From then on the cluster remembers the role. */
  readonly nonVoter?: boolean;
  /** While it leads, it removes a member that is silent for this many milliseconds. 0: never. Default: 10 minutes. */
  readonly autopilotDeadAfter?: number;
  /** Milliseconds between comparisons of all state, and re-readings of the files. 0: never. Default: 5 minutes. */
  readonly scrubInterval?: number;
  /** Allows listening beyond loopback, though there is no authentication. */
  readonly allowInsecure?: boolean;
  /** More names by which plain HTTP clients know this member, with commas between. */
  readonly hostWhitelist?: string;
  /** How many milliseconds a login lasts. Default: 5 minutes. */
  readonly authTokenTtl?: number;
  /** Of hashing a new password, from 4 to 14. Default: 10. */
  readonly bcryptCost?: number;
  /** Calls open at once on one connection. Default and most: 16,384. */
  readonly maxConcurrentStreams?: number;
  /** Of a write. Default: 1.5 MiB. At most 10 MiB. */
  readonly maxRequestBytes?: number;
  /** Of each list in a transaction. Default: 128. At most 8,192. */
  readonly maxTxnOps?: number;
  /** Milliseconds between the notices to an idle watch that asked for them. Default: 10 minutes. */
  readonly watchProgressNotifyInterval?: number;
  /** Past this much live data, writes that add to it are refused. Default: 2 GiB, or half the heap limit. */
  readonly quotaBackendBytes?: number;
  /** How many milliseconds of history to keep. 0 bounds it by size alone. Default: an hour. */
  readonly autoCompactionRetention?: number;
  /** The least severe line to write to stderr. Default: `warn` when embedded, `info` for the command. */
  readonly logLevel?: "info" | "warn" | "error" | "silent";
}
