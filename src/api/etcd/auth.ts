import { create, type DescMessage, type MessageInitShape, type MessageShape } from "@bufbuild/protobuf";
import { etcdError } from "../../protocol/etcd-errors.js";
import { Auth } from "../../protocol/generated/auth_pb.js";
import { AuthChangeSchema } from "../../protocol/generated/users_pb.js";
import { LAST_TOKEN } from "../../protocol/login.js";
import type { Auth as Users } from "../../state/auth/auth.js";
import type { Authenticator } from "../auth/authenticator.js";
import { type Need, ROOT_ONLY } from "../auth/authorized-call.js";
import { authenticate, textIn } from "../auth/credentials.js";
import { checkNewName, checkPermission, secretOf } from "./auth-checks.js";
import { checkWriteSize } from "./checks.js";
import type { EtcdMember } from "./member.js";
import { type Route, type Rpc, unary } from "./method.js";

type Change = NonNullable<MessageInitShape<typeof AuthChangeSchema>["change"]>;

const rpcs = Auth.method;

export function authRoutes(member: EtcdMember, authenticator: Authenticator): Route[] {
  return [
    unary(member, rpcs.authenticate, async ({ name: user, password }, _, metadata) => {
      const [address, lastToken] = [textIn(metadata, ":client-address"), textIn(metadata, LAST_TOKEN)];
      const result = await authenticator.logIn({ user, password, address, lastToken });
      if (typeof result === "string") throw etcdError(result === "wrong" ? "authFailed" : "authNotEnabled");
      return () => create(rpcs.authenticate.output, result);
    }),
    ...readingRoutes(member, authenticator),
    ...changingRoutes(member, authenticator),
  ];
}

function readingRoutes(member: EtcdMember, authenticator: Authenticator): Route[] {
  const read = <I extends DescMessage, O extends DescMessage>(
    rpc: Rpc<I, O>,
    needOf: (request: MessageShape<I>) => Need,
    answer: (users: Users, request: MessageShape<I>) => MessageInitShape<O>,
  ): Route =>
    unary(member, rpc, async (request, _, metadata) => {
      const authorized = authenticate(authenticator, metadata);
      await member.confirmRead();
      return () => {
        authorized.check(needOf(request));
        return create(rpc.output, answer(member.state.auth, request));
      };
    });
  return [
    read(
      rpcs.authStatus,
      () => ROOT_ONLY,
      ({ enabled, revision }) => ({ enabled, authRevision: revision }),
    ),
    read(
      rpcs.userGet,
      ({ name }) =>
        (access) =>
          access.user === name || access.requireRoot(),
      (users, { name }) => ({ roles: users.requireUser(name).roles }),
    ),
    read(
      rpcs.userList,
      () => ROOT_ONLY,
      (users) => ({ users: users.users().map(({ name }) => name) }),
    ),
    read(
      rpcs.roleGet,
      ({ role }) =>
        (access) =>
          access.roles.includes(role) || access.requireRoot(),
      (users, { role }) => ({ perm: users.requireRole(role).permissions }),
    ),
    read(
      rpcs.roleList,
      () => ROOT_ONLY,
      (users) => ({ roles: users.roles().map(({ name }) => name) }),
    ),
  ];
}

function changingRoutes(member: EtcdMember, authenticator: Authenticator): Route[] {
  const change = <I extends DescMessage, O extends DescMessage>(
    rpc: Rpc<I, O>,
    changeOf: (request: MessageShape<I>) => Change | Promise<Change>,
  ): Route =>
    unary(member, rpc, async (request, requestBytes, metadata) => {
      checkWriteSize(requestBytes);
      const authorized = authenticate(authenticator, metadata);
      const value = create(AuthChangeSchema, { change: await changeOf(request) });
      const by = authorized.actor.user;
      await authorized.write({ case: "auth", value });
      authenticator.logger.info({ method: rpc.name, by }, "users or roles were changed");
      return () => create(rpc.output);
    });
  return [
    change(rpcs.authEnable, () => ({ case: "setEnabled", value: true })),
    change(rpcs.authDisable, () => ({ case: "setEnabled", value: false })),
    change(rpcs.userAdd, async (request) => {
      checkNewName(request.name, "userEmpty");
      const password = request.options?.noPassword
        ? undefined
        : await authenticator.passwordFrom(secretOf(request));
      return { case: "addUser", value: { user: request.name, password } };
    }),
    change(rpcs.userChangePassword, async (request) => {
      const password = await authenticator.passwordFrom(secretOf(request));
      return { case: "changePassword", value: { user: request.name, password } };
    }),
    change(rpcs.userDelete, ({ name }) => ({ case: "deleteUser", value: name })),
    change(rpcs.userGrantRole, ({ user, role }) => ({ case: "grantRole", value: { user, role } })),
    change(rpcs.userRevokeRole, ({ name, role }) => ({ case: "revokeRole", value: { user: name, role } })),
    change(rpcs.roleAdd, ({ name }) => {
      checkNewName(name, "roleEmpty");
      return { case: "addRole", value: name };
    }),
    change(rpcs.roleDelete, ({ role }) => ({ case: "deleteRole", value: role })),
    change(rpcs.roleGrantPermission, ({ name, perm }) => {
      checkPermission(perm);
      return { case: "grantPermission", value: { role: name, permission: perm } };
    }),
    change(rpcs.roleRevokePermission, ({ role, key, rangeEnd }) => ({
      case: "revokePermission",
      value: { role, permission: { key, rangeEnd } },
    })),
  ];
}
