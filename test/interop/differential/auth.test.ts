// Random changes to users and roles, mixed with random requests by those users.
import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { Auth } from "../../../src/protocol/generated/auth_pb.js";
import { KV, Lease } from "../../../src/protocol/generated/etcd_pb.js";
import { AuthRequests, USERS } from "./auth-requests.js";
import { againstEachEtcd, chosen, freshComparison, seeds } from "./pair.js";
import { Difference } from "./run.js";

const STEPS_A_SEED = 100;
const TO_REACH = [
  ...["Range", "Put", "DeleteRange", "Txn", "LeaseRevoke"].flatMap((name) => [
    `${name} done`,
    `${name} refused`,
  ]),
  ...["permission denied", "invalid auth token", "invalid auth management", "user name is empty"],
  ...["user name already exists", "user name not found", "role name already exists", "role name not found"],
  ...["role name is empty", "role is not granted to the user", "permission is not granted to the role"],
];

/** Calls as named users, who log in as they need to. */
class Callers {
  /** By name, the token on each server. */
  tokens = new Map();

  constructor(comparison) {
    this.comparison = comparison;
  }

  async logIn(name, password = name) {
    const tokens = [];
    const { status } = await this.comparison.both("Authenticate", { name, password }, async (side, index) => {
      const { response, ...outcome } = await side.call(Auth.method.authenticate, { name, password });
      tokens[index] = response?.token;
      return outcome;
    });
    if (status === 0) this.tokens.set(name, tokens);
  }

  call(name, rpc, request) {
    const tokens = this.tokens.get(name);
    return this.comparison.both(`${rpc.name} by ${name}`, request, (side, index) =>
      side.call(rpc, request, tokens ? { token: tokens[index] } : {}),
    );
  }
}

async function withAuth(release) {
  const comparison = await freshComparison(release);
  const callers = new Callers(comparison);
  for (const name of ["root", ...USERS]) {
    await comparison.call(Auth.method.authEnable, {});
    await comparison.call(Auth.method.userAdd, { name, password: name });
  }
  await comparison.call(Auth.method.userGrantRole, { user: "root", role: "root" });
  await comparison.call(Auth.method.authEnable, {});
  // Failed logins are few, since Tenure limits them.
  await callers.logIn("root", "wrong");
  await callers.logIn("nobody");
  for (const name of ["root", ...USERS]) await callers.logIn(name);
  return callers;
}

againstEachEtcd(import.meta.url, (release) => {
  test("random users get the same answers from Tenure and etcd", { timeout: 3_000_000 }, async () => {
    const callers = await withAuth(release);
    const { comparison } = callers;
    const reached = new Set();
    comparison.observe = (name, _request, { text }) => {
      reached.add(text.replace("etcdserver: ", ""));
      if (!name.endsWith("root")) reached.add(`${name.split(" ")[0]} ${text ? "refused" : "done"}`);
    };
    /** Users whose token a new password has ended. They go on using it for a while. */
    const stale = new Set();
    const administer = async ([rpc, request]) => {
      if ((await callers.call("root", rpc, request)).status !== 0) return;
      if (request.password) stale.add(request.name);
      if (rpc === Auth.method.userDelete) stale.delete(request.name);
    };
    for (const seed of seeds) {
      comparison.title = `seed ${seed}`;
      const requests = new AuthRequests(new Dice(seed), comparison.store);
      for (let step = 0; step < STEPS_A_SEED; step++) {
        const user = requests.dice.pick(USERS);
        await requests.weighted([
          [25, () => administer(requests.administration())],
          [3, () => callers.call(user, ...requests.administration())],
          [5, () => callers.call("root", ...requests.unary())],
          [2, () => callers.call("root", Lease.method.leaseGrant, requests.grant())],
          [60, () => callers.call(user, ...requests.ofUser())],
          [comparison.isCurrent ? 30 : 0, () => callers.call(user, ...requests.ofUserOnCurrent())],
          [comparison.isCurrent ? 3 : 0, () => callers.call("nobody", ...requests.ofStranger())],
          [1, () => callers.call("nobody", KV.method.range, requests.range())],
          [stale.has(user) ? 30 : 0, () => stale.delete(user) && callers.logIn(user)],
        ]);
      }
    }
    if (!chosen) expect(TO_REACH.filter((outcome) => !reached.has(outcome))).toEqual([]);
  });

  test("the comparison notices a permission that only one side grants", async () => {
    const callers = await withAuth(release);
    const [token] = callers.tokens.get("root");
    await callers.comparison.sides[0].call(
      Auth.method.userGrantRole,
      { user: "ann", role: "root" },
      { token },
    );
    await expect(callers.call("ann", KV.method.range, { key: Buffer.from("a") })).rejects.toThrow(Difference);
  });
});
