import { Buffer } from "node:buffer";
import { create } from "@bufbuild/protobuf";
import { assert, unreachable } from "../../base/assert.js";
import { type Permission, PermissionSchema } from "../../protocol/generated/auth_pb.js";
import {
  type AuthChange,
  AuthRoleSchema,
  type AuthUser,
  AuthUserSchema,
  type RolePermission,
  type UserPassword,
  type UserRole,
} from "../../protocol/generated/users_pb.js";
import { Refusal } from "../refusal.js";
import { ROOT } from "./access.js";
import type { Auth, Edit } from "./auth.js";

/** The users and roles after a change, which are the same object if it did nothing. May throw a Refusal. */
export function changed(auth: Auth, { change }: AuthChange): Auth {
  assert(change.case !== undefined, "a member halts on a change that it does not know");
  const { case: kind, value } = change;
  switch (kind) {
    case "setEnabled":
      if (value === auth.enabled) return auth;
      if (value && !auth.user(ROOT)) throw new Refusal("no-root-user");
      if (value && !auth.user(ROOT)?.roles.includes(ROOT)) throw new Refusal("no-root-role");
      return auth.next([], value);
    case "addUser":
      if (auth.user(value.user)) throw new Refusal("user-exists");
      return setPassword(auth, create(AuthUserSchema, { name: value.user }), value);
    case "changePassword":
      if (!auth.requireUser(value.user).password) throw new Refusal("user-has-no-password");
      return setPassword(auth, auth.requireUser(value.user), value);
    case "deleteUser":
      keepRoot(auth, value);
      return auth.next([{ case: "user", value: auth.requireUser(value), gone: true }]);
    case "grantRole":
      return grantRole(auth, value);
    case "revokeRole":
      keepRoot(auth, value.user, value.role);
      if (!auth.requireUser(value.user).roles.includes(value.role)) throw new Refusal("role-not-granted");
      return auth.next([without(auth.requireUser(value.user), value.role)]);
    case "addRole":
      if (auth.role(value)) throw new Refusal("role-exists");
      return auth.next([{ case: "role", value: create(AuthRoleSchema, { name: value }) }]);
    case "deleteRole":
      return deleteRole(auth, value);
    case "grantPermission":
    case "revokePermission":
      return setPermission(auth, value, kind === "grantPermission");
    default:
      return unreachable(kind);
  }
}

/** While auth is on, someone must remain who can turn it off. */
function keepRoot(auth: Auth, ...names: string[]): void {
  if (auth.enabled && names.every((name) => name === ROOT)) throw new Refusal("root-needed");
}

function setPassword(auth: Auth, user: AuthUser, { password }: UserPassword): Auth {
  return auth.next([{ case: "user", value: { ...user, password, passwordRevision: auth.revision + 1n } }]);
}

function grantRole(auth: Auth, { user: name, role }: UserRole): Auth {
  const user = auth.requireUser(name);
  if (role !== ROOT) auth.requireRole(role);
  if (user.roles.includes(role)) return auth;
  return auth.next([{ case: "user", value: { ...user, roles: [...user.roles, role].sort() } }]);
}

function without(user: AuthUser, role: string): Edit {
  return { case: "user", value: { ...user, roles: user.roles.filter((each) => each !== role) } };
}

function deleteRole(auth: Auth, name: string): Auth {
  keepRoot(auth, name);
  const role = auth.requireRole(name);
  const holders = auth.users().filter(({ roles }) => roles.includes(name));
  return auth.next([
    { case: "role", value: role, gone: true },
    ...holders.map((user) => without(user, name)),
  ]);
}

/** A role has at most one permission for each exact range. */
function setPermission(auth: Auth, change: RolePermission, granted: boolean): Auth {
  const role = auth.requireRole(change.role);
  const permission = change.permission ?? create(PermissionSchema);
  const permissions = role.permissions.filter((each) => byRange(each, permission) !== 0);
  if (granted) permissions.push(permission);
  else if (permissions.length === role.permissions.length) throw new Refusal("permission-not-granted");
  return auth.next([{ case: "role", value: { ...role, permissions: permissions.sort(byRange) } }]);
}

function byRange(a: Permission, b: Permission): number {
  return Buffer.compare(a.key, b.key) || Buffer.compare(a.rangeEnd, b.rangeEnd);
}
