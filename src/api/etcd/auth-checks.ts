// What makes a request of the Auth service invalid whatever users there are. No error quotes a secret.

import { GrpcError, Status } from "../../net/grpc.js";
import { type EtcdErrorName, etcdError } from "../../protocol/etcd-errors.js";
import { type Permission, Permission_Type } from "../../protocol/generated/auth_pb.js";
import { rangeOf } from "../../state/key-range.js";
import { NAME_MAX_BYTES, PASSWORD_MAX_BYTES } from "../auth/authenticator.js";

/** Each step of the cost doubles the time for which a login holds up the others. */
const BCRYPT_HASH = /^\$2[aby]\$(0[4-9]|1[0-4])\$[./A-Za-z0-9]{53}$/;

function invalid(why: string): GrpcError {
  return new GrpcError(Status.INVALID_ARGUMENT, `tenure: ${why}`);
}

export function checkNewName(name: string, ifEmpty: EtcdErrorName): void {
  if (name === "") throw etcdError(ifEmpty);
  if (Buffer.byteLength(name) > NAME_MAX_BYTES) throw invalid(`a name takes at most ${NAME_MAX_BYTES} bytes`);
}

export function secretOf(request: {
  password: string;
  hashedPassword: string;
}): { plain: string } | { hash: string } {
  const { password: plain, hashedPassword } = request;
  if (Buffer.byteLength(plain) > PASSWORD_MAX_BYTES)
    throw invalid(`a password takes at most ${PASSWORD_MAX_BYTES} bytes, as bcrypt would ignore the rest`);
  if (plain !== "" || hashedPassword === "") return { plain };
  const hash = Buffer.from(hashedPassword, "base64").toString("latin1");
  if (!BCRYPT_HASH.test(hash))
    throw invalid("hashedPassword must be a bcrypt hash of cost 4 to 14, in base64");
  return { hash };
}

/** etcd 3.4 stores a range with no key in it. Later releases refuse it in these words. */
export function checkPermission(permission: Permission | undefined): void {
  if (permission === undefined) throw etcdError("permissionNotGiven");
  const { start, end } = rangeOf(permission);
  if (!(permission.permType in Permission_Type) || end <= (start || "\0"))
    throw etcdError("invalidAuthManagement");
}
