// What each operation needs. A member asks before it proposes, to spare the log, and the state asks again
// when the entry is applied, which is the answer that counts. Each check throws a Refusal.
import { unreachable } from "../../base/assert.js";
import type { TxnRequest } from "../../protocol/generated/etcd_pb.js";
import type { Actor } from "../../protocol/generated/users_pb.js";
import { requireForChange } from "../consul/needs.js";
import type { TablesView } from "../consul/tables.js";
import { rangeOf } from "../key-range.js";
import type { Lease } from "../leases.js";
import type { Operation } from "../operation.js";
import { Refusal } from "../refusal.js";
import type { Text } from "../text.js";
import { type Access, ALL_KEYS, type Use } from "./access.js";
import type { Auth } from "./auth.js";

/** In the place of a TTL, for a renewal that its actor may not make. */
export const RENEWAL_DENIED = -1;

const NO_END = new Uint8Array();

/** The part of the state that decides. */
export interface AuthContext {
  readonly auth: Auth;
  readonly consul: { readonly tables: TablesView };
  lease(id: bigint): Lease | undefined;
  /** In key order. */
  keysOf(lease: bigint): Text[];
}

/** An entry with no actor is a member's own, such as an expiry, and needs nothing. */
export function authorize(state: AuthContext, operation: Operation): void {
  const access = operation.actor && state.auth.accessOf(operation.actor);
  if (access) requireFor(state, access, operation);
}

export function requireFor(state: AuthContext, access: Access, operation: Operation): void {
  if (access.root) return;
  const leases = new Set<bigint>();
  switch (operation.case) {
    case "put":
    case "deleteRange":
      requireWrite(access, operation.value, leases);
      break;
    case "txn":
      requireTxn(access, operation.value, leases);
      break;
    case "compact":
      // It takes history from the readers of every key.
      access.require("write", ALL_KEYS);
      break;
    case "grantLease":
      break;
    case "consul":
      requireForChange(state.consul.tables, access, operation.value);
      break;
    case "revokeLease":
      leases.add(operation.value.id);
      break;
    default:
      access.requireRoot();
  }
  for (const lease of leases) requireLease(state, access, "write", lease);
}

function mayUseLease(state: Pick<AuthContext, "keysOf">, access: Access, use: Use, lease: bigint): boolean {
  if (access.may(use, ALL_KEYS)) return true;
  const keys = state.keysOf(lease);
  const covers = (start: Text, last = start): boolean => access.may(use, { start, end: `${last}\0` });
  // A lease's keys nearly always lie in one permitted range.
  return keys[0] === undefined || covers(keys[0], keys.at(-1)) || keys.every((key) => covers(key));
}

/** A lease belongs to whoever may write all of its keys. */
export function requireLease(
  state: Pick<AuthContext, "keysOf">,
  access: Access,
  use: Use,
  lease: bigint,
): void {
  if (!mayUseLease(state, access, use, lease)) throw new Refusal("permission-denied");
}

/** A login that has expired may keep alive what it held while it was valid, and nothing else. */
export function requireRenewal(state: AuthContext, access: Access, actor: Actor, id: bigint): void {
  const lease = actor.expired ? state.lease(id) : undefined;
  if (lease && ![lease.grantedBy, lease.renewedBy].includes(Number(actor.login)))
    throw new Refusal("login-void");
  requireLease(state, access, "write", id);
}

/** Renewals of many clients share an entry, so each is judged by itself. */
export function mayRenew(state: AuthContext, actor: Actor | undefined, lease: bigint): boolean {
  try {
    const access = actor && state.auth.accessOf(actor);
    if (access) requireRenewal(state, access, actor, lease);
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

function requireWrite(
  access: Access,
  request: { key: Uint8Array; rangeEnd?: Uint8Array; prevKv: boolean; lease?: bigint },
  leases: Set<bigint>,
): void {
  const range = rangeOf({ key: request.key, rangeEnd: request.rangeEnd ?? NO_END });
  access.require("write", range);
  if (request.prevKv) access.require("read", range);
  if (request.lease) leases.add(request.lease);
}

/** Both branches count, at every depth, so that a refusal tells nothing of the data. */
function requireTxn(access: Access, { compare, success, failure }: TxnRequest, leases: Set<bigint>): void {
  for (const each of compare) access.require("read", rangeOf(each));
  for (const { request } of [...success, ...failure]) {
    switch (request.case) {
      case "requestRange":
        access.require("read", rangeOf(request.value));
        break;
      case "requestPut":
      case "requestDeleteRange":
        requireWrite(access, request.value, leases);
        break;
      case "requestTxn":
        requireTxn(access, request.value, leases);
        break;
      case undefined:
        break;
      default:
        unreachable(request);
    }
  }
}
