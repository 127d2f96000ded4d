import { mark } from "../../../base/coverage.js";
import {
  Compare_CompareResult as Result,
  Compare_CompareTarget as Target,
} from "../../../protocol/generated/etcd_codec.js";
import type { ResponseOp, TxnResponse } from "../../../protocol/generated/etcd_pb.js";
import type {
  Condition,
  Following,
  Keys,
  Outcome,
  Plan,
  Read,
  Step,
  StepResult,
  Store,
} from "../../engine.js";
import { CompactedError } from "../../errors.js";
import type { WatchEvent } from "../../kv-api.js";
import type { Lease } from "../../lease.js";
import type { MaybeSignal } from "../../signals.js";
import { rangeOf } from "./key-range.js";
import { DELETE, PUT, RANGE, type RequestOf, revisionOf, TXN } from "./methods.js";
import { type Requests, refusedWith, type Sending } from "./requests.js";
import type { Watches } from "./watches.js";

type Txn = RequestOf<typeof TXN>;
type Compare = NonNullable<Txn["compare"]>[number];
type Operation = NonNullable<Txn["success"]>[number];

const RESULTS = { "=": Result.EQUAL, "!=": Result.NOT_EQUAL, "<": Result.LESS, ">": Result.GREATER };
const TARGETS = {
  value: Target.VALUE,
  version: Target.VERSION,
  createRevision: Target.CREATE,
  modRevision: Target.MOD,
};

/** A contender's key, which is written once, at the revision that is its token. */
export interface Fence {
  readonly key: Uint8Array;
  readonly token: bigint;
  readonly lease: Lease;
}

/** Holds only while the key is just as it was written: neither deleted, made anew, nor moved to another lease. */
export function fenceHolds({ key, token }: Fence): Compare {
  return compareOf({ key, operator: "=", field: "modRevision", operand: token });
}

export function compareOf(condition: Condition): Compare {
  const { key, operator, field } = condition;
  const targetUnion =
    condition.field === "value"
      ? { case: condition.field, value: condition.operand }
      : { case: condition.field, value: condition.operand };
  return { key, result: RESULTS[operator], target: TARGETS[field], targetUnion };
}

export class EtcdStore implements Store {
  constructor(
    private readonly requests: Requests,
    private readonly watches: Watches,
    private readonly fence?: Fence,
  ) {}

  async transact(plan: Plan, signal: MaybeSignal): Promise<Outcome> {
    const steps = [...plan.success, ...plan.failure];
    const sending = { repeatable: steps.every(isRead), shortAnswer: !steps.some(isRead), signal };
    const [first] = plan.success;
    try {
      if (this.fence) return await this.#fenced(this.fence, plan, sending);
      if (first && steps.length === 1 && plan.compare.length === 0) return await this.#single(first, sending);
      const response = await this.requests.send(TXN, txnOf(plan), sending);
      return outcomeOf(response, revisionOf(response));
    } catch (error) {
      const revision = first?.type === "get" ? first.revision : undefined;
      const compacted = refusedWith(error, "compacted");
      throw compacted && revision ? new CompactedError(revision) : error;
    }
  }

  watch(keys: Keys, fromRevision: bigint, following: Following): AsyncIterable<WatchEvent<Uint8Array>> {
    return this.watches.watch(rangeOf(keys), fromRevision, following);
  }

  /** Not as a transaction, which etcd refuses once it is over its quota, even if it reads or deletes. */
  async #single(step: Step, sending: Sending): Promise<Outcome> {
    if (step.type === "get") {
      const response = await this.requests.send(RANGE, readOf(step), sending);
      const results = [{ entries: response.kvs, more: response.more }];
      return { succeeded: true, revision: revisionOf(response), results };
    }
    if (step.type === "put") {
      const response = await this.requests.send(PUT, { key: step.key, value: step.value }, sending);
      return { succeeded: true, revision: revisionOf(response), results: [{}] };
    }
    const response = await this.requests.send(DELETE, rangeOf(step), sending);
    return { succeeded: true, revision: revisionOf(response), results: [{ deleted: response.deleted }] };
  }

  async #fenced(fence: Fence, plan: Plan, sending: Sending): Promise<Outcome> {
    const { lease } = fence;
    // The user's comparisons go one level down, so that their failure is not taken for the fence's.
    const nested = plan.compare.length > 0;
    const success: Operation[] = nested
      ? [{ request: { case: "requestTxn", value: txnOf(plan) } }]
      : plan.success.map(operationOf);
    const response = await this.requests.send(
      TXN,
      { compare: [fenceHolds(fence)], success },
      {
        ...sending,
        unsentSignal: lease.signal,
        beforeSend: () => lease.check(),
      },
    );
    const revision = revisionOf(response);
    if (!response.succeeded) {
      mark("client: the store refused a fenced request");
      const detail = `the store refused a request at revision ${revision}, because that key was gone`;
      lease.fail({ kind: "refused", detail, revision });
    }
    const inner = response.responses[0]?.response;
    return outcomeOf(inner?.case === "responseTxn" ? inner.value : response, revision);
  }
}

function isRead({ type }: Step): boolean {
  return type === "get";
}

function txnOf({ compare, success, failure }: Plan): Txn {
  return {
    compare: compare.map(compareOf),
    success: success.map(operationOf),
    failure: failure.map(operationOf),
  };
}

function readOf(read: Read): RequestOf<typeof RANGE> {
  return { ...rangeOf(read, read.after), limit: BigInt(read.limit ?? 0), revision: read.revision ?? 0n };
}

function operationOf(step: Step): Operation {
  if (step.type === "get") return { request: { case: "requestRange", value: readOf(step) } };
  if (step.type === "put")
    return { request: { case: "requestPut", value: { key: step.key, value: step.value } } };
  return { request: { case: "requestDeleteRange", value: rangeOf(step) } };
}

function outcomeOf({ succeeded, responses }: TxnResponse, revision: bigint): Outcome {
  return { succeeded, revision, results: responses.map(resultOf) };
}

function resultOf({ response }: ResponseOp): StepResult {
  if (response.case === "responseRange") return { entries: response.value.kvs, more: response.value.more };
  return response.case === "responseDeleteRange" ? { deleted: response.value.deleted } : {};
}
