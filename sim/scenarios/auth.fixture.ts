import { fromBinary } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { Auth, Permission_Type } from "../../src/protocol/generated/auth_pb.js";
import { encode, pathOf } from "../../test/support/grpc.js";

export const { READ, WRITE, READWRITE } = Permission_Type;
export const DENIED = "etcdserver: permission denied";
export const NO_USER = "etcdserver: user name is empty";
export const BAD_TOKEN = "etcdserver: invalid auth token";
export const WRONG = "etcdserver: authentication failed, invalid user ID or password";
export const TOO_MANY = "etcdserver: too many requests";

/** Root, as a certificate names it, which never expires. */
export const ROOT = { ":client-name": "root" };

export const key = (name) => ({ key: Buffer.from(name) });
export const prefix = (name) => ({ ...key(name), rangeEnd: Buffer.from(name.replace(/\/$/, "0")) });
export const passwordOf = (user) => `secret of ${user}`;

/** Opens a stream on a member. `ended` becomes "OK" or the text of an error. */
export function open({ run }, rpc, metadata, ...requests) {
  const call = { responses: [], ended: undefined, send };
  const waiting = [];
  let [handler, paused] = [undefined, false];
  const end = (error) => {
    call.ended ??= error?.message ?? "OK";
    queueMicrotask(() => handler?.close());
  };
  const step = (action) => {
    try {
      action();
    } catch (error) {
      if (error.name !== "GrpcError") throw error;
      end(error);
    }
  };
  function send(...more) {
    waiting.push(...more);
    while (!paused && !call.ended && waiting.length > 0)
      step(() => (paused = !handler.receive(encode(rpc, waiting.shift()))));
  }
  const resume = () =>
    queueMicrotask(() => {
      paused = false;
      send();
    });
  const caller = { send: (bytes) => call.responses.push(fromBinary(rpc.output, bytes)) > 0, resume, end };
  step(() => (handler = run.service.get(pathOf(rpc)).open(caller, metadata)));
  send(...requests);
  return call;
}

/** Begins a unary call. Resolves to the response, or to the text of the error. */
export async function begin({ run }, rpc, request, metadata = {}) {
  try {
    const response = (await run.service.get(pathOf(rpc)).call(encode(rpc, request), metadata))();
    return fromBinary(rpc.output, typeof response === "function" ? await response(() => true) : response);
  } catch (error) {
    if (error.name !== "GrpcError") throw error;
    return error.message;
  }
}

/** Calls that let time pass, by default on the leader. */
export function callsIn(world) {
  /** Resolves to the first response of any kind of method, or to the text of the error. */
  const call = async (rpc, request, metadata, given = undefined) => {
    const via = given ?? (await world.leader());
    if (via.run.service.get(pathOf(rpc)).kind === "unary")
      return world.settle(begin(via, rpc, request, metadata));
    const stream = open(via, rpc, metadata, request);
    await world.until(() => stream.ended !== undefined || stream.responses.length > 0);
    return stream.responses[0] ?? stream.ended;
  };
  const ok = async (...parameters) => {
    const response = await call(...parameters);
    expect(response).toHaveProperty("$typeName");
    return response;
  };
  const root = (name, request = {}) => ok(Auth.method[name], request, ROOT);
  const logIn = async (name, via = undefined, password = passwordOf(name)) => ({
    token: (await ok(Auth.method.authenticate, { name, password }, {}, via)).token,
  });
  const permit = (name, permType, keys) => root("roleGrantPermission", { name, perm: { permType, ...keys } });
  const withdraw = (role, keys) => root("roleRevokePermission", { role, ...keys });
  /** Adds a user with a role of the same name, which may read and write under that name. */
  const addUser = async (name) => {
    await root("userAdd", { name, password: passwordOf(name) });
    await root("roleAdd", { name });
    await root("userGrantRole", { user: name, role: name });
    await permit(name, READWRITE, prefix(`${name}/`));
  };
  const enable = async (...users) => {
    for (const name of ["root", ...users]) await addUser(name);
    await root("authEnable");
    await world.converge();
  };
  return { call, ok, root, logIn, permit, withdraw, addUser, enable };
}
