import { type Change, type Step, Verb } from "../../protocol/generated/consul_pb.js";
import type { Outcome } from "../../state/consul/outcome.js";
import { decoded, toBytes } from "../../state/text.js";
import { parseUint64 } from "./body.js";
import { type Call, type Route, VALUE_MAX_BYTES } from "./call.js";
import { ContendedAcquires } from "./contended-acquires.js";
import { faultText } from "./faults.js";
import { kvView } from "./kv-reads.js";
import type { Queries } from "./queries.js";
import { json, Rejection, type Reply } from "./reply.js";

const NO_VALUE = new Uint8Array();

export function kvRoute(queries: Queries): Route {
  const acquires = new ContendedAcquires();
  return [
    "/v1/kv/",
    { GET: (call) => queries.answer(call, kvView(call)), PUT: (call) => put(call, acquires), DELETE: remove },
  ];
}

// Messages are built as literals here: `create` costs more than the write itself.
export function propose({ authorized }: Call, change: Change["change"]): Promise<Outcome> {
  return authorized.write({ case: "consul", value: { $typeName: "tenure.consul.Change", change } });
}

export function transact(call: Call, steps: Step[]): Promise<Outcome> {
  return propose(call, { case: "transaction", value: { $typeName: "tenure.consul.Transaction", steps } });
}

async function put(call: Call, acquires: ContendedAcquires): Promise<Reply> {
  const { query, rest, request } = call;
  if (rest === "") throw new Rejection(400, "Missing key name");
  const verb = verbOf(call, { cas: Verb.CAS, acquire: Verb.LOCK, release: Verb.UNLOCK }) ?? Verb.SET;
  const { length } = request.body;
  if (length > VALUE_MAX_BYTES)
    throw new Rejection(413, `Request body(${length} bytes) too large, max size: ${VALUE_MAX_BYTES} bytes.`);
  const session = decoded(query.get("acquire") ?? query.get("release") ?? "").toLowerCase();
  const step = stepOf(call, verb, request.body, session);
  return json(
    call,
    await (verb === Verb.LOCK ? acquires.acquire(call, step, () => run(call, step)) : run(call, step)),
  );
}

async function remove(call: Call): Promise<Reply> {
  const verb = verbOf(call, { cas: Verb.DELETE_CAS, recurse: Verb.DELETE_TREE }) ?? Verb.DELETE;
  if (call.rest === "" && verb !== Verb.DELETE_TREE) throw new Rejection(400, "Missing key name");
  return json(call, await run(call, stepOf(call, verb, NO_VALUE, "")));
}

function stepOf(call: Call, verb: Verb, value: Uint8Array, session: string): Step {
  const [key, flags, index] = [toBytes(call.rest), numberIn(call, "flags"), numberIn(call, "cas")];
  return { $typeName: "tenure.consul.Step", verb, key, value, flags, index, session };
}

async function run(call: Call, step: Step): Promise<boolean> {
  const [failure] = (await transact(call, [step])).failures;
  if (failure?.fault === "no-session") throw new Rejection(500, faultText(step, failure));
  return failure === undefined;
}

function verbOf({ query }: Call, verbs: Readonly<Record<string, Verb>>): Verb | undefined {
  if (query.size === 0) return undefined;
  const given = Object.keys(verbs).filter((name) => query.has(name));
  if (given.length > 1) throw new Rejection(400, `Conflicting flags: ${given.join(", ")}`);
  return given[0] === undefined ? undefined : verbs[given[0]];
}

function numberIn({ query }: Call, name: string): bigint {
  const text = query.get(name);
  const value = text === undefined ? 0n : parseUint64(text);
  if (value === undefined)
    throw new Rejection(400, `Bad request: ?${name} must be a whole number of 64 bits`);
  return value;
}
