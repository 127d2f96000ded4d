// Random changes to users and roles. Names come from small sets, so that they collide.
import { Auth } from "../../../src/protocol/generated/auth_pb.js";
import { KV, Lease } from "../../../src/protocol/generated/etcd_pb.js";
import { bytes, Requests } from "./requests.js";

export const USERS = ["ann", "bob"];
const ROLES = ["red", "green", "blue"];
/**
 * Single keys, ranges that touch or overlap, and an open end. No two start alike: granted such a range again,
 * etcd 3.4 may keep the old permission beside the new.
 */
const SPANS = [["\0", "a"], ["a", "ab"], ["a\0"], ["a/", "a0"], ["ab", "c"], ["b", "\0"], ["c"]];

export class AuthRequests extends Requests {
  /** Never a range that ends before it starts. It holds no key, and the two judge it by different rules. */
  span(...odds) {
    const span = super.span(...odds);
    const inverted =
      span.rangeEnd && `${span.rangeEnd}` !== "\0" && Buffer.compare(span.rangeEnd, span.key) <= 0;
    return inverted ? { key: span.key } : span;
  }

  /**
   * What a user asks, as `[rpc, request]`. It keeps clear of what etcd 3.4 forgets to check, and Tenure
   * does check: nested transactions, previous values and leases within one, and reads of leases.
   */
  ofUser() {
    const operation = () => ({
      request: this.weighted([
        [1, () => ({ case: "requestRange", value: this.range() })],
        [1, () => ({ case: "requestPut", value: { key: this.key(), value: this.value() } })],
        [1, () => ({ case: "requestDeleteRange", value: this.span(0.3) })],
      ]),
    });
    const txn = () => ({
      compare: [this.compare()],
      success: this.list(2, operation),
      failure: this.list(1, operation),
    });
    return this.weighted([
      [5, () => [KV.method.range, this.range()]],
      [5, () => [KV.method.put, this.put()]],
      [2, () => [KV.method.deleteRange, this.deleteRange()]],
      [5, () => [KV.method.txn, txn()]],
      [1, () => [Lease.method.leaseRevoke, { ID: this.lease() }]],
    ]);
  }

  /** What etcd checks only since 3.5.30, as `[rpc, request]`. */
  ofUserOnCurrent() {
    return this.weighted([
      [8, () => this.unary()],
      [1, () => [KV.method.compact, { revision: this.store.revision }]],
      [1, () => [Auth.method.authStatus, {}]],
    ]);
  }

  /** Never a Txn: etcd runs one that names no key for anyone, and Tenure does not. */
  ofStranger() {
    const call = this.ofUserOnCurrent();
    return call[0] === KV.method.txn ? this.ofStranger() : call;
  }

  /** As `[rpc, request]`. A user's password is always its name. */
  administration() {
    const { dice } = this;
    const { method } = Auth;
    const [name, role] = [dice.pick(USERS), dice.pick(ROLES)];
    const [key, rangeEnd] = dice.pick(SPANS).map(bytes);
    const perm = { permType: dice.pick([0, 1, 2, 2]), key, rangeEnd };
    const choices = [
      [3, method.userAdd, { name, password: name }],
      [2, method.userGet, { name }],
      [1, method.userList, {}],
      [0.4, method.userDelete, { name }],
      [0.4, method.userChangePassword, { name, password: name }],
      [6, method.userGrantRole, { user: name, role }],
      [2, method.userRevokeRole, { name, role }],
      [4, method.roleAdd, { name: role }],
      [2, method.roleGet, { role }],
      [1, method.roleList, {}],
      [1, method.roleDelete, { role }],
      [8, method.roleGrantPermission, { name: role, perm }],
      [4, method.roleRevokePermission, { role, key, rangeEnd }],
      [0.3, method.userDelete, { name: "root" }],
      [0.3, method.userRevokeRole, { name: "root", role: "root" }],
      [0.3, method.roleDelete, { role: "root" }],
      [0.3, method.userAdd, { name: "", password: "x" }],
      [0.3, method.roleAdd, { name: "" }],
    ];
    return this.weighted(choices.map(([weight, ...call]) => [weight, () => call]));
  }
}
