import { mark } from "../base/coverage.js";
import type {
  RangeRequest,
  RequestOp,
  ResponseOp,
  TxnRequest,
  TxnResponse,
} from "../protocol/generated/etcd_pb.js";
import { holds } from "./compare.js";
import { headerAt } from "./header.js";
import { contains, type KeyRange, rangeOf } from "./key-range.js";
import type { Keyspace } from "./keyspace.js";
import type { Leases } from "./leases.js";
import { checkRevision, readRange } from "./range.js";
import { Refusal } from "./refusal.js";
import { RESPONSE_MAX_BYTES, responseBytes } from "./response-size.js";
import { atOnce } from "./steps.js";
import { toText } from "./text.js";
import { deleteRange, needsKey, put } from "./write.js";

type Request = Exclude<RequestOp["request"], { case: "requestTxn" }>;

/** The branches that a transaction takes. */
interface Plan {
  readonly case: "plan";
  readonly succeeded: boolean;
  readonly steps: readonly (Request | Plan)[];
}

/**
 * Every compare, nested ones too, sees the state before the transaction. Every refusal is found before
 * the first write, so nothing is ever undone.
 */
export function runTxn(keys: Keyspace, leases: Leases, request: TxnRequest, answered = true): TxnResponse {
  const requests: Request[] = [];
  const plan = planOf(keys, request, requests);
  checkPuts(keys, leases, requests);
  for (const { case: kind, value } of requests) {
    if (kind === "requestRange" && value.revision !== 0n) checkRevision(keys, value.revision);
  }
  const response = runPlan({ keys, leases, revision: keys.revision + 1, answered, readBytes: 0 }, plan);
  response.header = headerAt(keys.revision);
  return response;
}

/** Also lists the plan's requests, in the order they will run. */
function planOf(keys: Keyspace, txn: TxnRequest, requests: Request[]): Plan {
  const succeeded = txn.compare.every((compare) => atOnce(holds(keys, compare)));
  const steps = (succeeded ? txn.success : txn.failure).map(({ request }) => {
    if (request.case === "requestTxn") return planOf(keys, request.value, requests);
    requests.push(request);
    return request;
  });
  return { case: "plan", succeeded, steps };
}

function checkPuts(keys: Keyspace, leases: Leases, requests: readonly Request[]): void {
  // etcd's rule against writing a key twice misses some deletes, such as one with an open end.
  const deleted: KeyRange[] = [];
  for (const { case: kind, value } of requests) {
    if (kind === "requestDeleteRange") deleted.push(rangeOf(value));
    if (kind !== "requestPut") continue;
    if (needsKey(value)) {
      const key = toText(value.key);
      if (!keys.get(key) || deleted.some((range) => contains(range, key))) throw new Refusal("key-not-found");
    }
    if (value.lease !== 0n) leases.require(value.lease);
  }
}

/** What the steps of one transaction share. */
interface Run {
  readonly keys: Keyspace;
  readonly leases: Leases;
  /** The revision of its writes. */
  readonly revision: number;
  /** Otherwise nobody reads the response, so its keys and values are left out. */
  readonly answered: boolean;
  /** The size of its ranges' responses so far. */
  readBytes: number;
}

function runPlan(run: Run, plan: Plan): TxnResponse {
  return {
    $typeName: "etcdserverpb.TxnResponse",
    // etcd leaves the header of a nested transaction empty.
    header: headerAt(0),
    succeeded: plan.succeeded,
    responses: plan.steps.map((step) => ({
      $typeName: "etcdserverpb.ResponseOp",
      response: runStep(run, step),
    })),
  };
}

function runStep(run: Run, step: Request | Plan): ResponseOp["response"] {
  const { keys, leases, revision } = run;
  switch (step.case) {
    case "requestRange":
      return run.answered ? runRange(run, step.value) : { case: undefined };
    case "requestPut":
      return { case: "responsePut", value: put(keys, leases, step.value, revision) };
    case "requestDeleteRange":
      return { case: "responseDeleteRange", value: deleteRange(keys, step.value, revision, run.answered) };
    case "plan":
      return { case: "responseTxn", value: runPlan(run, step) };
    case undefined:
      return { case: undefined };
  }
}

/** Without the bound, one entry could exhaust the memory of every member, and again at each restart. */
function runRange(run: Run, request: RangeRequest): ResponseOp["response"] {
  if (run.readBytes > RESPONSE_MAX_BYTES) {
    mark("state: skipped a range of a response that was too large");
    return { case: undefined };
  }
  const response = { case: "responseRange", value: readRange(run.keys, request) } as const;
  run.readBytes += responseBytes(response);
  return response;
}
