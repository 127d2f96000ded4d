// Every change that a record can undergo. An edit that has nothing to do returns the record that it was given.
import { isDeepStrictEqual } from "node:util";
import type { NodeState } from "../api.js";
import { CuratorError, quote } from "../errors.js";
import { isObject } from "../options.js";
import { FORMAT, type NodeRecord, type NodeStatus, parseText, parseWord } from "./node.js";

export const PENDING_MAX = 1024;
export const NODES_MAX = 100_000;
export const LABELS_MAX = 32;
export const ROLES_MAX = 16;

export interface EditContext {
  readonly name: string;
  readonly nodes: number;
  /** How many nodes are NEW. */
  readonly pending: number;
  readonly now: string;
}

/** `undefined` is a node that does not exist. */
export type Edit = (record: NodeRecord | undefined, context: EditContext) => NodeRecord | undefined;

export function existing(name: string, record: NodeRecord | undefined): NodeRecord {
  if (record) return record;
  throw new CuratorError("not-found", `there is no node ${name}: it has not registered, or was deleted`);
}

function wrongState({ name, state }: NodeRecord, wanted: string, from: readonly NodeState[]): CuratorError {
  const message = `node ${name} is ${state}, and can become ${wanted} only from ${from.join(" or ")}`;
  return new CuratorError("wrong-state", message);
}

/** `past` are later states in which the step counts as taken. */
function step(from: readonly NodeState[], to: NodeState, past: readonly NodeState[] = []): Edit {
  return (found, { name }) => {
    const record = existing(name, found);
    if (record.state === to || past.includes(record.state)) return record;
    if (!from.includes(record.state)) throw wrongState(record, to, from);
    return { ...record, state: to };
  };
}

// An agent commits by itself, so an approval that is repeated will often find the node UP.
export const approve = step(["NEW"], "STANDBY", ["UP"]);
export const commit = step(["STANDBY"], "UP");
export const decommission = step(["NEW", "STANDBY", "UP"], "DECOMMISSIONED");

export const remove: Edit = (record) => {
  if (record && record.state !== "DECOMMISSIONED") throw wrongState(record, "deleted", ["DECOMMISSIONED"]);
  return undefined;
};

export function register(publicKey: string, status: NodeStatus, state: NodeState): Edit {
  return (record, { name, nodes, pending, now }) => {
    if (record?.publicKey === publicKey) return record;
    if (record) {
      const advice = "use that node's data directory, choose another name, or decommission and delete it";
      throw new CuratorError("name-taken", `node ${name} is registered with another key; ${advice}`);
    }
    if (state === "NEW" && pending >= PENDING_MAX) {
      throw new CuratorError("too-many", `${PENDING_MAX} nodes await approval; approve or decommission some`);
    }
    if (nodes >= NODES_MAX) throw new CuratorError("too-many", `there are ${NODES_MAX} nodes; delete some`);
    const times = { registeredAt: now, updatedAt: now };
    return { format: FORMAT, name, publicKey, state, labels: {}, roles: [], status, ...times };
  };
}

/** An edit by a node. By its turn, the name may have passed to another. */
export function by(publicKey: string, edit: Edit): Edit {
  return (record, context) => {
    if (existing(context.name, record).publicKey === publicKey) return edit(record, context);
    throw new CuratorError("forbidden", `node ${context.name} now has another key`);
  };
}

export function hasStatus({ status }: NodeRecord, { address, version }: NodeStatus): boolean {
  return status.address === address && status.version === version;
}

export function report(status: NodeStatus): Edit {
  return (record) => (!record || hasStatus(record, status) ? record : { ...record, status });
}

function entriesOf(what: string, value: unknown = {}): [string, unknown][] {
  if (isObject(value)) return Object.entries(value);
  throw new CuratorError("invalid", `${what} must be an object, but is ${quote(value)}`);
}

/** Sets labels, or removes those that are `null`; gives roles that are `true`, and takes those that are `false`. */
export function patch({ labels: labelEdits, roles: roleEdits, ...rest }: Record<string, unknown>): Edit {
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined) {
    throw new CuratorError("invalid", `${quote(unknown)} cannot be changed here: only labels and roles can`);
  }
  return (found, { name }) => {
    const record = existing(name, found);
    const labels = new Map(Object.entries(record.labels));
    for (const [key, value] of entriesOf("labels", labelEdits)) {
      parseWord("a label's key", key);
      if (value === null) labels.delete(key);
      else labels.set(key, parseText(`label ${key}`, value));
    }
    const roles = new Set(record.roles);
    for (const [role, given] of entriesOf("roles", roleEdits)) {
      parseWord("a role", role);
      if (typeof given !== "boolean") throw new CuratorError("invalid", `role ${role} must be true or false`);
      roles[given ? "add" : "delete"](role);
    }
    if (labels.size > LABELS_MAX || roles.size > ROLES_MAX) {
      const most = `${LABELS_MAX} labels and ${ROLES_MAX} roles`;
      throw new CuratorError("invalid", `a node has at most ${most}, not ${labels.size} and ${roles.size}`);
    }
    const edited = { ...record, labels: Object.fromEntries(labels), roles: [...roles].sort() };
    return isDeepStrictEqual(edited, record) ? record : edited;
  };
}
