import { create } from "@bufbuild/protobuf";
import { present } from "../../base/assert.js";
import { type Step, StepSchema, Verb } from "../../protocol/generated/consul_pb.js";
import { requireForSteps } from "../../state/consul/needs.js";
import type { Outcome } from "../../state/consul/outcome.js";
import { writes } from "../../state/consul/steps.js";
import type { Pair } from "../../state/consul/tables.js";
import { ANY_USER, type Need } from "../auth/authorized-call.js";
import { Field } from "./body.js";
import { type Call, type Route, VALUE_MAX_BYTES } from "./call.js";
import { faultText } from "./faults.js";
import { transact } from "./kv.js";
import { permitted, showPairs } from "./pairs.js";
import { isStale, leaderHeaders, look } from "./queries.js";
import { json, Rejection, type Reply, withHeaders } from "./reply.js";
import { checkFieldScope } from "./scope.js";

export const STEPS_MAX = 128;
/** As long as a URL can carry, so that /v1/kv can name whatever a transaction writes. */
export const KEY_MAX_BYTES = 16 * 1024;
const VERBS = new Map(
  Object.entries({
    ...{ set: Verb.SET, cas: Verb.CAS, lock: Verb.LOCK, unlock: Verb.UNLOCK },
    ...{ delete: Verb.DELETE, "delete-cas": Verb.DELETE_CAS, "delete-tree": Verb.DELETE_TREE },
    ...{ get: Verb.GET, "get-tree": Verb.GET_TREE, "check-index": Verb.CHECK_INDEX },
    ...{ "check-session": Verb.CHECK_SESSION, "check-not-exists": Verb.CHECK_NOT_EXISTS },
  }),
);

interface StepError {
  readonly OpIndex: number;
  readonly What: string;
}

interface Report {
  readonly Results: readonly object[] | null;
  readonly Errors: readonly StepError[] | null;
}

/** Leaves what the caller may read. */
type Filter = (pairs: readonly Pair[]) => readonly Pair[];

export const TXN_ROUTE: Route = ["/v1/txn", { PUT: txn }];

async function txn(call: Call): Promise<Reply> {
  const { steps, errors } = parse(call.request.body);
  const refused: Report | undefined = errors.length > 0 ? { Results: null, Errors: errors } : undefined;
  const reply = (report: Report, more = {}): Reply =>
    json(call, { ...report, ...more }, report.Errors ? 409 : 200);
  const { member, authorized } = call;
  if (steps.some(writes)) {
    await authorized.catchUpFor(ANY_USER);
    look(call, ANY_USER);
    if (refused) return reply(refused);
    const outcome = await transact(call, steps);
    return reply(reportOf(call, steps, outcome, filterAfterWrite(call)));
  }

  const need: Need = (access, { consul }) => requireForSteps(consul.tables, access, steps);
  const stale = isStale(call);
  await (stale ? authorized.catchUpFor(need) : member.confirmRead());
  const [, access] = look(call, need);
  const headers = leaderHeaders(member, stale);
  const meta = {
    Index: 0,
    LastContact: Number(headers["X-Consul-LastContact"]) * 1e6,
    KnownLeader: headers["X-Consul-KnownLeader"] === "true",
    ConsistencyLevel: "",
  };
  const report =
    refused ?? reportOf(call, steps, member.state.consul.read(steps), (pairs) => permitted(pairs, access));
  return withHeaders(reply(report, meta), headers);
}

/**
 * Before the write this member may have been behind on a permission that was taken away. If the user itself has
 * gone since, the write is still reported as made.
 */
function filterAfterWrite({ member, authorized }: Call): Filter {
  if (authorized.refusal(ANY_USER)) return () => [];
  const access = member.state.auth.accessOf(authorized.actor);
  return (pairs) => permitted(pairs, access);
}

function parse(body: Buffer): { steps: Step[]; errors: StepError[] } {
  const all = Field.parse(body, "Failed to parse body");
  if (body.length === 0) throw all.mustBe("an array");
  const operations = all.list();
  if (operations.length > STEPS_MAX)
    throw new Rejection(
      413,
      `Transaction contains too many operations (${operations.length} > ${STEPS_MAX})`,
    );
  const other = ["Node", "Service", "Check", "Session"].find((kind) =>
    operations.some((each) => each.get(kind).given),
  );
  if (other)
    throw new Rejection(501, `Tenure's transactions take only KV operations, and this has a ${other}`);

  const errors: StepError[] = [];
  const fields = operations.map((each) => each.get("KV")).filter(({ given }) => given);
  for (const each of [...operations, ...fields]) checkFieldScope(each);
  const steps = fields.map((field, OpIndex) => {
    const name = field.get("Verb").string();
    const verb = VERBS.get(name);
    const key = Buffer.from(field.get("Key").string());
    if (key.length > KEY_MAX_BYTES)
      throw new Rejection(413, `Key is too large (${key.length} > ${KEY_MAX_BYTES} bytes)`);
    if (verb === undefined) errors.push({ OpIndex, What: `unknown KV verb ${JSON.stringify(name)}` });
    else if (key.length === 0 && !name.endsWith("-tree")) errors.push({ OpIndex, What: "Must provide key" });
    return create(StepSchema, {
      ...{ verb: verb ?? Verb.GET, key, value: field.get("Value").base64() },
      ...{ flags: field.get("Flags").uint64(), index: field.get("Index").uint64() },
      session: field.get("Session").string().toLowerCase(),
    });
  });
  const bytes = steps.reduce((sum, { value }) => sum + value.length, 0);
  if (bytes > VALUE_MAX_BYTES)
    throw new Rejection(
      413,
      `Cumulative size of key data is too large (${bytes} > ${VALUE_MAX_BYTES} bytes)`,
    );
  return { steps, errors };
}

function reportOf(call: Call, steps: readonly Step[], { failures, shown }: Outcome, filter: Filter): Report {
  const stepAt = (at: number): Step => present(steps[at], "an outcome is about its own steps");
  if (failures.length > 0) {
    const errors = failures.map((each) => ({ OpIndex: each.at, What: faultText(stepAt(each.at), each) }));
    return { Results: null, Errors: errors };
  }
  const pairs = shown.flatMap((each, at) =>
    [Verb.GET, Verb.GET_TREE].includes(stepAt(at).verb) ? each : each.map((pair) => ({ ...pair, value: "" })),
  );
  return { Results: showPairs(call, filter(pairs)).map((KV) => ({ KV })), Errors: null };
}
