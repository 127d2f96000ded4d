// A node's record, and the rules for what goes in it. The record is a stored format: see docs/curator.md.
import type { NodeState } from "../api.js";
import { CuratorError, quote } from "../errors.js";
import { isObject } from "../options.js";

export const FORMAT = 1;
export const STATES: readonly NodeState[] = ["NEW", "STANDBY", "UP", "DECOMMISSIONED"];
export const HEALTHS = ["HEALTHY", "HEARTBEAT_TIMEOUT", "UNKNOWN"] as const;
const TEXT_MAX_BYTES = 256;

export type Health = (typeof HEALTHS)[number];

export interface NodeStatus {
  readonly address: string;
  readonly version: string;
}

export interface NodeRecord {
  readonly format: typeof FORMAT;
  readonly name: string;
  readonly publicKey: string;
  readonly state: NodeState;
  readonly labels: Readonly<Record<string, string>>;
  readonly roles: readonly string[];
  readonly status: NodeStatus;
  readonly registeredAt: string;
  readonly updatedAt: string;
}

/** A node as the routes show it. */
export interface NodeView extends Omit<NodeRecord, "format"> {
  readonly health: Health;
}

export function viewOf(record: NodeRecord, health: Health): NodeView {
  const { name, state, labels, roles, status, publicKey, registeredAt, updatedAt } = record;
  return { name, state, health, labels, roles, status, publicKey, registeredAt, updatedAt };
}

export function isRecord(value: unknown): value is NodeRecord {
  if (!isObject(value) || value.format !== FORMAT || !STATES.some((state) => state === value.state))
    return false;
  const { name, publicKey, labels, roles, status, registeredAt, updatedAt } = value;
  if (!isObject(labels) || !Array.isArray(roles) || !isObject(status)) return false;
  const texts = [name, publicKey, registeredAt, updatedAt, status.address, status.version];
  return [...texts, ...roles, ...Object.values(labels)].every((text) => typeof text === "string");
}

function matching(what: string, value: unknown, pattern: RegExp, rule: string): string {
  if (typeof value === "string" && pattern.test(value)) return value;
  throw new CuratorError("invalid", `${quote(value)} is not ${what}: use ${rule}`);
}

export function parseName(value: unknown): string {
  const rule = "up to 253 ASCII letters, digits and _ . -, beginning with a letter or digit";
  return matching("a node's name", value, /^[a-z\d][\w.-]{0,252}$/i, rule);
}

/** A label's key or a role. It cannot end in `-`, which on the command line removes one. */
export function parseWord(what: string, value: unknown): string {
  const rule = "up to 63 ASCII letters, digits and _ . / -, with a letter or digit at each end";
  return matching(what, value, /^[a-z\d]([\w./-]{0,61}[a-z\d])?$/i, rule);
}

export function parsePublicKey(value: unknown): string {
  return matching("a public key", value, /^[\w-]{43}$/, "the 32 bytes of an X25519 key, in base64url");
}

export function parseText(what: string, value: unknown): string {
  const plain = typeof value === "string" && !/[\p{Cc}\p{Surrogate}]/u.test(value);
  if (plain && Buffer.byteLength(value) <= TEXT_MAX_BYTES) return value;
  const rule = `text of up to ${TEXT_MAX_BYTES} bytes, with no control character`;
  throw new CuratorError("invalid", `${what} must be ${rule}, but is ${quote(value)}`);
}

/** Fields that a later agent adds are ignored. */
export function parseStatus(value: unknown): NodeStatus {
  if (!isObject(value))
    throw new CuratorError("invalid", "status must be an object with address and version");
  return {
    address: parseText("the address", value.address),
    version: parseText("the version", value.version),
  };
}
