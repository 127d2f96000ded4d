import { expect, onTestFinished } from "vitest";
import { startCluster } from "../../harness/servers.js";
import { Auth } from "../../src/protocol/generated/auth_pb.js";
import { call } from "./members.js";

export const ROOT = { user: "root", password: "secret-of-root" };
export const ANN = { user: "ann", password: "secret-of-ann" };

export async function tokenOf(member, { user: name, password }) {
  const { response, text } = await call(member, Auth.method.authenticate, { name, password });
  expect(response, text).toBeDefined();
  return { token: response.token };
}

/** Calls a method of the Auth service, which must succeed. */
export async function manage(member, name, request = {}, headers = {}) {
  const { response, text } = await call(member, Auth.method[name], request, headers);
  expect(response, text).toBeDefined();
  return response;
}

/** Members with auth on, and a user who may read and write under `ann/`. */
export async function secured(program, size, flags = []) {
  const cluster = await startCluster(program, size, ["--bcrypt-cost", "4", ...flags]);
  onTestFinished(cluster.remove);
  const [first] = cluster.members;
  for (const { user: name, password } of [ROOT, ANN]) {
    await manage(first, "userAdd", { name, password });
    await manage(first, "roleAdd", { name });
    await manage(first, "userGrantRole", { user: name, role: name });
  }
  const perm = { permType: 2, key: Buffer.from("ann/"), rangeEnd: Buffer.from("ann0") };
  await manage(first, "roleGrantPermission", { name: "ann", perm });
  await manage(first, "authEnable");
  return cluster;
}
