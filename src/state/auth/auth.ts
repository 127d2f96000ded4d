import { create, toBinary } from "@bufbuild/protobuf";
import { BTree } from "../../base/btree.js";
import {
  type Actor,
  ActorSchema,
  type AuthRecord,
  AuthRecordSchema,
  type AuthRole,
  type AuthUser,
} from "../../protocol/generated/users_pb.js";
import { Digest } from "../digest.js";
import { Refusal } from "../refusal.js";
import { ascending } from "../text.js";
import { Access } from "./access.js";

export const ANONYMOUS: Actor = create(ActorSchema);

/** Of one user or role, and of all together. They decide what an entry does, so they must never change. */
export const RECORD_MAX_BYTES = 256 * 1024;
export const AUTH_MAX_BYTES = 16 * 1024 * 1024;
/** What memory a record takes beyond its encoding. */
const RECORD_OVERHEAD_BYTES = 256;

/** A new version of a user or role, or with `gone` its last. */
export type Edit = ({ case: "user"; value: AuthUser } | { case: "role"; value: AuthRole }) & { gone?: true };

/**
 * The users and roles at one revision. It is never changed: a change makes a new one, so holding one
 * freezes it, and comparing two by identity shows whether anything has happened.
 */
export class Auth {
  #revision = 1n;
  #enabledRevision = 0n;
  #users = new BTree<string, AuthUser>(undefined, ascending);
  #roles = new BTree<string, AuthRole>(undefined, ascending);
  #bytes = 0;
  /** Of every user and role, in any order, so that a change need not hash the rest again. */
  #hash = 0n;
  readonly #accessByUser = new Map<string, { readonly access: Access; readonly since: bigint }>();

  get revision(): bigint {
    return this.#revision;
  }

  get enabled(): boolean {
    return this.#enabledRevision > 0n;
  }

  user(name: string): AuthUser | undefined {
    return this.#users.get(name);
  }

  role(name: string): AuthRole | undefined {
    return this.#roles.get(name);
  }

  requireUser(name: string): AuthUser {
    const user = this.user(name);
    if (user === undefined) throw new Refusal("user-not-found");
    return user;
  }

  requireRole(name: string): AuthRole {
    const role = this.role(name);
    if (role === undefined) throw new Refusal("role-not-found");
    return role;
  }

  /** In order of name. */
  users(): AuthUser[] {
    return this.#users.valuesArray();
  }

  /** In order of name. */
  roles(): AuthRole[] {
    return this.#roles.valuesArray();
  }

  /** What the actor may do, or undefined for anything, while auth is off. Refuses one who is nobody. */
  accessOf({ user, loginRevision }: Actor): Access | undefined {
    if (!this.enabled) return undefined;
    const byCertificate = loginRevision === 0n;
    if (user === "") throw new Refusal(byCertificate ? "anonymous" : "login-void");
    const known = this.#accessByUser.get(user) ?? this.#gather(user);
    const standing = known && loginRevision >= known.since && loginRevision >= this.#enabledRevision;
    if (known && (byCertificate || standing)) return known.access;
    throw new Refusal(byCertificate ? "permission-denied" : "login-void");
  }

  /** The next revision. Refuses to grow past the bounds. */
  next(edits: readonly Edit[], enabled = this.enabled): Auth {
    const next = this.#copy();
    next.#revision++;
    if (enabled !== this.enabled) next.#enabledRevision = enabled ? next.#revision : 0n;
    for (const edit of edits) {
      if (next.#put(edit) > RECORD_MAX_BYTES) throw new Refusal("auth-full");
    }
    if (next.#bytes > AUTH_MAX_BYTES) throw new Refusal("auth-full");
    return next;
  }

  feed(digest: Digest): void {
    digest.bigint(this.#revision).bigint(this.#enabledRevision).bigint(this.#hash);
  }

  /** All of it, in an order that depends on nothing else. A state that was never changed has none. */
  *records(): Generator<AuthRecord> {
    if (this.#revision === 1n) return;
    const settings = { revision: this.#revision, enabledRevision: this.#enabledRevision };
    yield create(AuthRecordSchema, { record: { case: "settings", value: settings } });
    for (const value of this.#users.values()) yield recordOf({ case: "user", value });
    for (const value of this.#roles.values()) yield recordOf({ case: "role", value });
  }

  /** Takes back some of `records`. Undefined if one is of an unknown kind. */
  restoring(records: readonly AuthRecord[]): Auth | undefined {
    const next = this.#copy();
    for (const { record } of records) {
      if (record.case === undefined) return undefined;
      if (record.case !== "settings") next.#put(record);
      else [next.#revision, next.#enabledRevision] = [record.value.revision, record.value.enabledRevision];
    }
    return next;
  }

  #copy(): Auth {
    const copy = new Auth();
    copy.#revision = this.#revision;
    copy.#enabledRevision = this.#enabledRevision;
    copy.#users = this.#users.clone();
    copy.#roles = this.#roles.clone();
    copy.#bytes = this.#bytes;
    copy.#hash = this.#hash;
    return copy;
  }

  /** Returns the size of what it stored. */
  #put(edit: Edit): number {
    const { name } = edit.value;
    const [user, role] = edit.case === "user" ? [this.user(name)] : [undefined, this.role(name)];
    if (user) this.#count({ case: "user", value: user }, -1);
    if (role) this.#count({ case: "role", value: role }, -1);
    if (edit.gone) (edit.case === "user" ? this.#users : this.#roles).delete(name);
    else if (edit.case === "user") this.#users.set(name, detached(edit.value));
    else this.#roles.set(name, detached(edit.value));
    return edit.gone ? 0 : this.#count(edit, 1);
  }

  #count(edit: Edit, sign: 1 | -1): number {
    const encoded = toBinary(AuthRecordSchema, recordOf(edit));
    this.#hash ^= new Digest().bytes(encoded).bits;
    this.#bytes += sign * (RECORD_OVERHEAD_BYTES + encoded.length);
    return encoded.length;
  }

  #gather(name: string): { access: Access; since: bigint } | undefined {
    const user = this.user(name);
    if (user === undefined) return undefined;
    const permissions = user.roles.flatMap((role) => this.role(role)?.permissions ?? []);
    const known = { access: new Access(name, user.roles, permissions), since: user.passwordRevision };
    this.#accessByUser.set(name, known);
    return known;
  }
}

function recordOf(record: Edit): AuthRecord {
  return { $typeName: AuthRecordSchema.typeName, record };
}

/** Decoded bytes are views, which would keep a whole frame or chunk in memory. */
function detached<T extends AuthUser | AuthRole>(record: T): T {
  if ("permissions" in record) {
    const permissions = record.permissions.map((each) => ({
      ...each,
      key: new Uint8Array(each.key),
      rangeEnd: new Uint8Array(each.rangeEnd),
    }));
    return { ...record, permissions };
  }
  const { password } = record;
  return password
    ? { ...record, password: { ...password, tokenKey: new Uint8Array(password.tokenKey) } }
    : record;
}

/** About what a record adds to a snapshot. */
export function recordBytes(record: AuthRecord): number {
  return toBinary(AuthRecordSchema, record).length;
}
