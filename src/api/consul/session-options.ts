import { create } from "@bufbuild/protobuf";
import { type Session, SessionSchema } from "../../protocol/generated/consul_pb.js";
import { FEATURE_LEVEL_UNTIMED } from "../../state/consul/sessions.js";
import { Field } from "./body.js";
import { NS_PER_MS, parseGoDuration } from "./duration.js";
import type { ConsulMember } from "./member.js";
import { Rejection } from "./reply.js";
import { checkFieldScope } from "./scope.js";

export const SERF_HEALTH = "serfHealth";
/** How long a member of feature level 1, if it leads, lets a session with no TTL outlive its member. */
const SILENCE_MS = 30 * 24 * 3_600_000;
const TTL_MIN_NS = 10e9;
const TTL_MAX_NS = 24 * 3600e9;
/** A session really ends after this many TTLs, as Consul's does. Some clients count on that. */
const TTLS_PER_LIFETIME = 2;
const LOCK_DELAY_DEFAULT_NS = 15e9;
/** A lock delay of fewer nanoseconds than this is taken for seconds. */
const SECONDS_BELOW = 1000;
const NAME_MAX_BYTES = 4096;

/** The session that a request to create one describes. */
export function sessionFrom(member: ConsulMember, body: Buffer, user: string): Session {
  const options = Field.parse(body, "Request decode failed");
  checkFieldScope(options);
  const [name, ttl] = [options.get("Name").string(), options.get("TTL").string()];
  const lockDelayNs = lockDelayOf(options.get("LockDelay"));
  if (Buffer.byteLength(name) > NAME_MAX_BYTES)
    throw options.get("Name").mustBe(`at most ${NAME_MAX_BYTES} bytes`);
  const behavior = options.get("Behavior").string();
  if (!["", "release", "delete"].includes(behavior))
    throw new Rejection(500, `Invalid Behavior setting '${behavior}'`);
  const ttlMs = ttlMsOf(ttl);
  return create(SessionSchema, {
    ...{ id: drawUuid(member), name, ttl, lockDelayNs, user, deletesKeys: behavior === "delete" },
    node: nodeOf(member, options.get("Node")),
    namesSerfHealth: namesSerfHealth(options),
    ...(ttlMs > 0 ? { lifetimeMs: Math.ceil(TTLS_PER_LIFETIME * ttlMs) } : untimed(member)),
  });
}

/** Feature level 1 would take a session with no lifetime for one that is over. */
function untimed({ featureLevel, id }: ConsulMember): Partial<Pick<Session, "lifetimeMs" | "member">> {
  return featureLevel >= FEATURE_LEVEL_UNTIMED ? {} : { lifetimeMs: SILENCE_MS, member: id };
}

function ttlMsOf(ttl: string): number {
  const ttlNs = parseGoDuration(ttl || "0");
  if (ttlNs === undefined)
    throw new Rejection(500, `Session TTL '${ttl}' invalid: time: invalid duration ${ttl}`);
  if (ttlNs !== 0 && (ttlNs < TTL_MIN_NS || ttlNs > TTL_MAX_NS))
    throw new Rejection(500, `Invalid Session TTL '${ttlNs}', must be between [10s=24h0m0s]`);
  return ttlNs / NS_PER_MS;
}

function lockDelayOf(field: Field): bigint {
  const { value = LOCK_DELAY_DEFAULT_NS } = field;
  const given = typeof value === "string" ? parseGoDuration(value) : value;
  if (typeof given !== "number" || !(Math.abs(given) < 2 ** 63))
    throw field.mustBe("a duration, such as 15s");
  // Consul would turn half a second into no delay at all.
  return BigInt(Math.max(0, Math.trunc(given < SECONDS_BELOW ? given * 1e9 : given)));
}

function nodeOf(member: ConsulMember, field: Field): string {
  const node = field.given ? field.string() : member.name;
  if (node === "") throw new Rejection(500, "Must provide Node");
  if (node === member.name || member.members().some(({ name }) => name === node)) return node;
  throw new Rejection(500, `Missing node registration: no member is called ${JSON.stringify(node)}`);
}

function namesSerfHealth(options: Field): boolean {
  const lists = [options.get("Checks"), options.get("NodeChecks")];
  const checks = lists.flatMap((list) => list.list().map((check) => check.string()));
  const ofServices = options.get("ServiceChecks").list();
  const other = checks.find((check) => check !== SERF_HEALTH) ?? ofServices[0]?.get("ID").string();
  if (other === undefined) return checks.length > 0 || lists.every(({ given }) => !given);
  throw new Rejection(
    500,
    `Missing check '${other}' registration: Tenure runs no health checks, so use a TTL`,
  );
}

/** The version digit also keeps it above any member's id, which names a timer too. */
function drawUuid(member: ConsulMember): string {
  const digits = [member.drawId(), member.drawId()].map((id) => id.toString(16).padStart(16, "0")).join("");
  return digits.replace(/^(.{8})(.{4}).(.{3})(.{4})/, "$1-$2-4$3-$4-");
}
