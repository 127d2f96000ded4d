const KIB = 1024;
const MIB = 1024 * KIB;

/** The bounds of the client port. */
export const CLIENT_LIMITS = {
  connectionsMax: 16_384,
  /** Calls open at once on one connection. A client queues the rest. */
  streamsMax: 16_384,
  /** Calls of one connection that were cancelled and are still running. Past it, its new calls are refused. */
  abandonedMax: 16_384,
  headersMaxBytes: 16 * KIB,
  /** As in etcd, more than a request may be, so that one just too large gets etcd's own error. */
  messageMaxBytes: 2 * MIB,
  /** HTTP/2's 64 KiB windows would cost a large request two dozen round trips. */
  streamWindowBytes: 256 * KIB,
  connectionWindowBytes: 8 * MIB,
  /** While a connection has this much of its unary responses unsent, its next ones are not built. */
  unsentMaxBytes: 32 * MIB,
  /** Open calls, their requests and unsent responses, on all connections. Past it, the largest holder is cut. */
  heldMaxBytes: 512 * MIB,
  /** How long to wait for a connection's first bytes, the rest of a request, or the answer to a ping. */
  arrivalMaxMs: 60_000,
  /** How long an HTTP connection may be idle. Closing it sooner races with clients that poll. */
  idleMaxMs: 150_000,
  /** How long `close` waits for the calls in flight. */
  closeMaxMs: 3000,
};

export type ClientLimits = Readonly<typeof CLIENT_LIMITS>;
