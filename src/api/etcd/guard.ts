import { etcdError } from "../../protocol/etcd-errors.js";
import { AlarmRequest_AlarmAction, AlarmRequestSchema } from "../../protocol/generated/etcd_pb.js";
import type { Authenticator } from "../auth/authenticator.js";
import { ANY_USER, type Need, ROOT_ONLY } from "../auth/authorized-call.js";
import { authenticate, BEGAN_MS } from "../auth/credentials.js";
import { LEVELS } from "../auth/permissions.js";
import type { Metadata, Method, Service, StreamHandler, StreamMethod, UnaryMethod } from "../service.js";
import { deferRequests } from "./defer-requests.js";
import { toGrpcError } from "./errors.js";
import type { EtcdMember } from "./member.js";
import { decode } from "./method.js";

const ALARM = "/etcdserverpb.Maintenance/Alarm";

/** Puts every method behind the permission that is declared for it. */
export function guardService(member: EtcdMember, authenticator: Authenticator, service: Service): Service {
  return new Map([...service].map(([path, method]) => [path, guard(member, authenticator, path, method)]));
}

function guard(member: EtcdMember, authenticator: Authenticator, path: string, method: Method): Method {
  const level = LEVELS.get(path);
  if (level === "anyone" || level === "by-request") return method;
  if (level === undefined) return withMetadata(method, deny);
  if (level === "by-calls")
    return withMetadata(method, (metadata) => ({ ...metadata, [BEGAN_MS]: String(authenticator.wallMs()) }));
  const need = level === "user" ? ANY_USER : ROOT_ONLY;
  if (method.kind === "stream") return guardStream(authenticator, method, need);

  const call: UnaryMethod["call"] = async (request, metadata) => {
    const authorized = authenticate(authenticator, metadata);
    try {
      if (level === "root-now") await member.confirmRead();
      await authorized.admit(path === ALARM && listsAlarms(request) ? ANY_USER : need);
    } catch (error) {
      throw toGrpcError(error);
    }
    return method.call(request, metadata);
  };
  return { kind: "unary", call };
}

/** Judges each response too: the member may have caught up since the request, and with that learnt better. */
function guardStream(authenticator: Authenticator, method: StreamMethod, need: Need): StreamMethod {
  const open: StreamMethod["open"] = (caller, metadata) => {
    const authorized = authenticate(authenticator, metadata);
    const send = (response: Uint8Array): boolean => {
      const refusal = authorized.refusal(need);
      if (refusal === undefined) return caller.send(response);
      caller.end(toGrpcError(refusal));
      return false;
    };
    // Opened only for one who is admitted, because an open stream may hold what there are few of.
    let opened: StreamHandler | undefined;
    const inner = (): StreamHandler => {
      const refusal = authorized.refusal(need);
      if (refusal) throw toGrpcError(refusal);
      opened ??= method.open(
        { send, resume: () => caller.resume(), end: (error) => caller.end(error) },
        metadata,
      );
      return opened;
    };
    const handler: StreamHandler = {
      receive: (request) => inner().receive(request),
      requestsEnded: () => inner().requestsEnded(),
      resume: () => opened?.resume(),
      close: () => opened?.close(),
    };
    return deferRequests(caller, handler, () => authorized.catchUpFor(need));
  };
  return { kind: "stream", open };
}

function withMetadata(method: Method, change: (metadata: Metadata) => Metadata): Method {
  return method.kind === "unary"
    ? { kind: "unary", call: async (request, metadata) => method.call(request, change(metadata)) }
    : { kind: "stream", open: (caller, metadata) => method.open(caller, change(metadata)) };
}

function deny(): never {
  throw etcdError("permissionDenied");
}

function listsAlarms(request: Uint8Array): boolean {
  return decode(AlarmRequestSchema, request).action === AlarmRequest_AlarmAction.GET;
}
