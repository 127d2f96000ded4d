// All of doctor's dialling.
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { sleep, systemClock } from "../../../base/clock.js";
import { formatDuration } from "../../../base/duration.js";
import { Addresses, type Endpoint } from "../../../client/engines/addresses.js";
import type { Metadata } from "../../../client/engines/etcd/connection.js";
import { isDenied, wantsLogin } from "../../../client/engines/etcd/denials.js";
import { Link } from "../../../client/engines/etcd/link.js";
import { logInOn } from "../../../client/engines/etcd/login.js";
import type { Target } from "../../../client/engines/etcd/target.js";
import { AuthError } from "../../../client/errors.js";
import { type Scope, scoped } from "../../../client/signals.js";
import { resolveHost } from "../../../net/resolve.js";
import { STATUS_PATH } from "../../../protocol/admin.js";
import type { ResponseHeader } from "../../../protocol/generated/etcd_pb.js";
import { ANSWER_MAX_MS, type MemberClient, OutOfTime, type Session } from "./member-client.js";

const PAGE_MAX_BYTES = 32 * 2 ** 20;

/** One token serves for every member, as it must: an etcd learner lets nobody log in. */
interface SharedLogin {
  pass: Metadata;
  /** So that a wrong password is not tried for every call. */
  refusal?: AuthError;
}

/** Once the time is up every call fails at once, so the work ends by itself and says what it did not learn. */
export function withSession<T>(
  target: Target,
  timeoutMs: number,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return scoped([], (scope) => {
    const late = new OutOfTime(`the --timeout of ${formatDuration(timeoutMs)} ran out`);
    scope.after(systemClock, timeoutMs, () => scope.abort(late));
    const login: SharedLogin = { pass: {} };
    return work({
      open: (origin) => open(target, { origin, label: origin }, scope, login),
      async openAddresses(origins) {
        const addresses = new Addresses(origins, systemClock, resolveHost);
        await addresses.lookUp();
        const several = scope.aborted ? [] : addresses.endpoints.filter(({ address }) => address);
        return several.map((each) => open(target, each, scope, login));
      },
      nowMs: () => systemClock.monotonicMs(),
      pause: (delayMs) => sleep(systemClock, delayMs, scope.signal).catch(() => {}),
    });
  });
}

function open(
  target: Target,
  { origin, address, label: endpoint }: Endpoint,
  session: Scope,
  login: SharedLogin,
): MemberClient {
  session.throwIfAborted();
  const connection = target.dial(origin, { address, requireLeader: false, messageMaxBytes: PAGE_MAX_BYTES });
  const link = new Link(endpoint, connection, () => {});
  session.onAbort(() => link.close());
  const within = <T>(limitMs: number, work: (scope: Scope) => Promise<T>): Promise<T> =>
    scoped([session], async (scope) => {
      scope.after(systemClock, limitMs, () =>
        scope.abort(new Error(`no answer within ${formatDuration(limitMs)}`)),
      );
      try {
        scope.throwIfAborted();
        return await work(scope);
      } catch (error) {
        throw scope.aborted ? scope.reason : error;
      }
    });
  const get = <T>(path: string, text: boolean): Promise<T> =>
    within(ANSWER_MAX_MS, ({ signal }) =>
      target.admin<T>(origin, path, { timeoutMs: ANSWER_MAX_MS, signal, text }),
    );

  const auth = target.authFor(origin);
  // Only when a member asks for it, because etcd writes each login to its log.
  const loggedIn = async <T>(scope: Scope, attempt: (pass?: Metadata) => Promise<T>): Promise<T> => {
    if (!auth) return attempt();
    const { pass } = login;
    try {
      return await attempt(pass);
    } catch (error) {
      // With no token, a certificate may have named us as someone else.
      if (!wantsLogin(error) && (pass.token || !isDenied(error))) throw error;
    }
    if (login.refusal) throw login.refusal;
    try {
      if (login.pass === pass) login.pass = await logInOn(link, auth, scope);
    } catch (error) {
      if (error instanceof AuthError) login.refusal = error;
      throw error;
    }
    return attempt(login.pass);
  };

  let member: bigint | undefined;
  return {
    endpoint,
    tenureStatus: () => get(STATUS_PATH, false),
    metrics: () => get("/metrics", true),
    async call(rpc, request, limitMs = ANSWER_MAX_MS) {
      const method = {
        path: `/${rpc.parent.typeName}/${rpc.name}`,
        encode: () => toBinary(rpc.input, create(rpc.input, request)),
        decode: (bytes: Uint8Array) => fromBinary(rpc.output, bytes),
      };
      const response = await within(limitMs, (scope) =>
        loggedIn(scope, (pass) => link.call(method, method.encode(), scope, pass)),
      );
      // Through a proxy, doctor could otherwise compare a member with itself.
      const answerer = (response as { header?: ResponseHeader }).header?.memberId;
      member ??= answerer;
      if (answerer && answerer !== member)
        throw new Error("different members answer there; name each by its own URL");
      return response;
    },
  };
}
