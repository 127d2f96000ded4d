// The flags of etcd 3.4 to 3.6 that set nothing here. Any may also begin with "experimental-".

export interface Verdict {
  /** Ignoring it would weaken safety, or do something other than what was asked. */
  readonly refused: boolean;
  readonly why: string;
}

type Judge = (value: string) => Verdict;

const ignored =
  (why: string): Judge =>
  () => ({ refused: false, why });

/** Refused unless its value turns it off. */
const refused =
  (why: string, off = /^(|0|f|false|n|no|off)$/i): Judge =>
  (value) =>
    off.test(value) ? { refused: false, why: "that is how Tenure always is" } : { refused: true, why };

const TABLE: readonly (readonly [names: string, judge: Judge])[] = [
  [
    "auto-tls peer-auto-tls",
    refused("nobody can verify such certificates. Make real ones with `tenure certs`"),
  ],
  ["force-new-cluster", refused("a cluster is rebuilt from a backup, with `tenure snapshot restore`")],
  [
    "discovery discovery-srv discovery-endpoints discovery-token",
    refused("each member would found a cluster of its own. Use --initial-cluster or --join", /^$/),
  ],
  ["proxy", refused("this would be a cluster of its own, not a proxy. Use --join with --non-voter")],
  ["listen-client-http-urls", refused("every client port serves HTTP too. Use --listen-client-urls", /^$/)],
  [
    "auth-token",
    (value) =>
      /(^|,)ttl=/.test(value)
        ? { refused: true, why: "tokens could outlive its ttl. Use --auth-token-ttl" }
        : { refused: false, why: "there is one kind of token, which works on every member" },
  ],
  // Before 3.4 these required certificates, and old environment files still set them.
  [
    "ca-file peer-ca-file",
    refused("no certificate would be required. Use --trusted-ca-file and --peer-trusted-ca-file", /^$/),
  ],
  // These two are keys of client-transport-security, in etcd's file.
  [
    "client-cert-allowed-cn",
    refused("every name would be let in. Use allowed-hostname, or users and roles", /^$/),
  ],
  ["skip-client-san-verification", ignored("a client's address is never checked")],
  // Not etcd's own, but what its common container images turn authentication on with.
  [
    "root-password",
    refused("authentication would stay off. Use `tenure user add root` and `tenure auth enable`", /^$/),
  ],

  [
    "initial-cluster-token",
    ignored("every new cluster gets an id of its own, and turns away members of others"),
  ],
  ["auto-compaction-mode", ignored("history is kept by age and size, never by a count of revisions")],
  [
    "heartbeat-interval election-timeout initial-election-tick-advance raft-read-timeout raft-write-timeout",
    ignored("the timings are fixed"),
  ],
  ["pre-vote strict-reconfig-check enable-grpc-gateway", ignored("it is always on")],
  [
    "enable-lease-checkpoint enable-lease-checkpoint-persist",
    ignored("a lease's remaining time is always kept"),
  ],
  [
    "initial-corrupt-check corrupt-check-time compact-hash-check-enabled compact-hash-check-time",
    ignored("members always compare their state"),
  ],
  ["unsafe-no-fsync", ignored("every write is synced")],
  ["wal-dir", ignored("the log is kept in --data-dir")],
  [
    "snapshot-count snapshot-catchup-entries snapshot-catch-up-entries max-snapshots max-wals",
    ignored("snapshots and the log are managed by size"),
  ],
  [
    `backend-batch-interval backend-batch-limit backend-bbolt-freelist-type memory-mlock compaction-batch-limit
     compaction-sleep-interval bootstrap-defrag-threshold-megabytes stop-grpc-service-on-defrag
     txn-mode-write-with-shared-buffer`,
    ignored("there is no bbolt database"),
  ],
  [
    "grpc-keepalive-min-time grpc-keepalive-interval grpc-keepalive-timeout",
    ignored("clients may ping at will, and are pinged every minute"),
  ],
  ["socket-reuse-port socket-reuse-address", ignored("a port can be bound again at once, by one process")],
  ["cors", ignored("no web page from elsewhere is served")],
  [
    "client-cert-file client-key-file",
    ignored("the gateway needs no certificate. For --join, use --join-cert"),
  ],
  ["self-signed-cert-validity", ignored("certificates are made by `tenure certs`")],
  [
    `discovery-fallback discovery-proxy discovery-srv-name discovery-dial-timeout discovery-request-timeout
     discovery-keepalive-time discovery-keepalive-timeout discovery-insecure-transport
     discovery-insecure-skip-tls-verify discovery-cert discovery-key discovery-cacert discovery-user
     discovery-password`,
    ignored("there is no discovery"),
  ],
  [
    `enable-v2 enable-v2v3 v2-deprecation proxy-failure-wait proxy-refresh-interval proxy-dial-timeout
     proxy-write-timeout proxy-read-timeout`,
    ignored("there is no v2 API"),
  ],
  [
    `logger log-outputs log-output log-format log-package-levels debug enable-log-rotation
     log-rotation-config-json disable-log-sampling warning-apply-duration warning-unary-request-duration`,
    ignored("logs go to stderr as JSON, and never tell of single requests"),
  ],
  [
    `metrics enable-pprof enable-distributed-tracing distributed-tracing-address distributed-tracing-service-name
     distributed-tracing-instance-id distributed-tracing-sampling-rate`,
    ignored("there is one set of metrics, and no tracing or profiling"),
  ],
  [
    `feature-gates max-learners downgrade-check-time next-cluster-version-compatible wait-cluster-ready-timeout
     listen-curve-preferences`,
    ignored("Tenure has no such setting"),
  ],
];

export const ETCD_ONLY: ReadonlyMap<string, Judge> = new Map(
  TABLE.flatMap(([names, judge]) => names.split(/\s+/).map((name) => [name, judge] as const)),
);
