// Asks a member who it is, and whether it can serve. None of this carries a token: etcd holds a request back
// for as long as its token is from a later point of the log, as one from before a restore is.
import type { Clock } from "../../../base/clock.js";
import { formatDuration } from "../../../base/duration.js";
import { GrpcError, Status } from "../../../net/grpc.js";
import type { Credentials } from "../../../protocol/access.js";
import type { ResponseHeader } from "../../../protocol/generated/etcd_pb.js";
import { abortable, type Signal, scoped } from "../../signals.js";
import { type Connection, ConnectionError, callOnce, NotGrpcError } from "./connection.js";
import { isDenied, isWrongPassword, wantsLogin } from "./denials.js";
import { AUTHENTICATE, IDENTIFY, type Method, RANGE, type RequestOf, STATUS, WATCH } from "./methods.js";

const PROBE_TIMEOUT_MS = 3000;
/** What a server, or a proxy that lets only etcd's methods through, says to one of Tenure's own. */
const NOT_SERVED = new Set<number>([Status.UNIMPLEMENTED, Status.PERMISSION_DENIED, Status.UNAUTHENTICATED]);

/** Every server refuses this at once, as its range is empty. */
export const EMPTY_WATCH: RequestOf<typeof WATCH> = {
  requestUnion: { case: "createRequest", value: { key: Uint8Array.of(1), rangeEnd: Uint8Array.of(1) } },
};

export class SilenceError extends Error {}

/** What a member said of itself, after a quorum had confirmed that it is up to date. */
export interface Identity {
  /** These four are 0 if it would not say. */
  readonly cluster: bigint;
  readonly member: bigint;
  readonly revision: bigint;
  readonly term: bigint;
  /** Differs with each start of its process. Only Tenure has one. */
  readonly run: bigint | undefined;
  /** Its history lacks the revision that it was asked about. */
  readonly lacksRevision: boolean;
  /** Undefined if it tells only those who have logged in. */
  readonly version: string | undefined;
}

export interface Probing {
  readonly clock: Clock;
  readonly signal: Signal;
  readonly auth: Credentials | undefined;
  /** The highest that the client has seen. */
  readonly revision: bigint;
}

/**
 * Resolves if the member can serve. Only a linearizable read shows that it reaches a quorum. That needs no
 * token and no permission, because a server asks the quorum before it refuses one for want of those.
 */
export function identify(connection: Connection, probing: Probing): Promise<Identity> {
  const { clock, signal, auth, revision: seen } = probing;
  return scoped([signal], async (scope) => {
    scope.after(clock, PROBE_TIMEOUT_MS, () =>
      scope.abort(new SilenceError(`no answer within ${formatDuration(PROBE_TIMEOUT_MS)}`)),
    );
    const [status, read, own] = await Promise.all([
      ask(connection, STATUS, {}, scope).catch(unlessForbidden),
      ask(connection, RANGE, { key: Uint8Array.of(0), countOnly: true }, scope).catch(unlessForbidden),
      ask(connection, IDENTIFY, { revision: seen }, scope).catch(unlessNotServed),
    ]);
    const version = status?.version;
    if (own) {
      const { cluster, member, revision, run, foreign: lacksRevision } = own;
      return { cluster, member, revision, term: read?.header?.raftTerm ?? 0n, run, lacksRevision, version };
    }
    // Not the status's header, which may be from before the member had caught up, or had a cluster.
    const header = read?.header ?? (await headerWithoutPermission(connection, auth, scope));
    const {
      clusterId: cluster = 0n,
      memberId: member = 0n,
      revision = 0n,
      raftTerm: term = 0n,
    } = header ?? {};
    return { cluster, member, revision, term, run: undefined, lacksRevision: revision < seen, version };
  });
}

/** etcd gives its status to root alone, but signs the refusal of any watch. Its gRPC proxy signs only a login. */
async function headerWithoutPermission(
  connection: Connection,
  auth: Credentials | undefined,
  signal: Signal,
): Promise<ResponseHeader | undefined> {
  const refusal = await scoped([signal], (scope) =>
    abortable<Uint8Array>(scope, (message, reject) => {
      const end = (error?: Error): void =>
        reject(error ?? new ConnectionError("its answer was empty", false));
      const stream = connection.stream(WATCH.path, { message, end });
      scope.onAbort(() => stream.cancel());
      stream.send(WATCH.encode(EMPTY_WATCH));
    }),
  ).then(WATCH.decode, unlessForbidden);
  if (refusal?.header?.clusterId || !auth) return refusal?.header;
  const login = ask(connection, AUTHENTICATE, { name: auth.user, password: auth.password }, signal);
  // The client's own login reports a wrong password.
  return (await login.catch((error) => (isWrongPassword(error) ? undefined : Promise.reject(error))))?.header;
}

async function ask<Request, Response>(
  connection: Connection,
  { path, encode, decode }: Method<Request, Response>,
  request: Request,
  signal: Signal,
): Promise<Response> {
  const answer = await abortable<Uint8Array>(signal, (resolve, reject) => {
    const call = callOnce(connection, { path, request: encode(request), resolve, reject });
    return () => call.cancel();
  });
  return decode(answer);
}

function unlessForbidden(error: unknown): undefined {
  if (!wantsLogin(error) && !isDenied(error)) throw error;
}

function unlessNotServed(error: unknown): undefined {
  if (!(error instanceof NotGrpcError) && !(error instanceof GrpcError && NOT_SERVED.has(error.status)))
    throw error;
}

/** Whether two answers come from different processes that claim to be one member. */
export function areCopies(one: Identity, other: Identity): boolean {
  return one.cluster === other.cluster && one.member === other.member && one.run !== other.run;
}
