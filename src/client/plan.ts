// Turns what callers pass to `kv` into the checked form that engines take.
import { OptionError } from "../base/errors.js";
import { aBigint, aBoolean, anArray, type Check, checkOptions, refuse, someData } from "./checks.js";
import type { Condition, Keys, Plan, Step } from "./engine.js";
import type { Comparison, Operation, Transaction } from "./kv-api.js";

const OPERATORS: readonly unknown[] = ["=", "!=", "<", ">"];
const anOperator: Check = (what, value) => {
  if (!OPERATORS.includes(value)) refuse(what, `one of ${OPERATORS.join(" ")}`, value);
};

/** Bytes are copied, because a request may be sent after the caller has reused its buffer. */
export function bytesOf(what: string, data: string | Uint8Array): Uint8Array {
  someData(what, data);
  return Buffer.from(data);
}

export function keysOf(owner: string, data: string | Uint8Array, prefix = false): Keys {
  const key = bytesOf(`the key of ${owner}`, data);
  if (key.length === 0 && !prefix) throw new OptionError(`the key of ${owner} must not be empty`);
  return { key, prefix };
}

export function putStep(key: string | Uint8Array, value: string | Uint8Array): Step {
  return { type: "put", key: keysOf("a put", key).key, value: bytesOf("the value of a put", value) };
}

export function planOf(transaction: Transaction): Plan {
  checkOptions("transaction()", transaction, { compare: anArray, success: anArray, failure: anArray });
  const { compare = [], success = [], failure = [] } = transaction;
  return {
    compare: Array.from(compare, conditionOf),
    success: Array.from(success, stepOf),
    failure: Array.from(failure, stepOf),
  };
}

function conditionOf(comparison: Comparison): Condition {
  const number = aBigint(0n);
  const fields = { value: someData, version: number, createRevision: number, modRevision: number };
  checkOptions("a comparison", comparison, { key: someData, operator: anOperator, ...fields });
  const { key } = keysOf("a comparison", comparison.key);
  const { operator = "=" } = comparison;
  const given: Partial<{
    value: string | Uint8Array;
    version: bigint;
    createRevision: bigint;
    modRevision: bigint;
  }> = comparison;
  const conditions: Condition[] = [];
  if (given.value !== undefined)
    conditions.push({ key, operator, field: "value", operand: Buffer.from(given.value) });
  for (const field of ["version", "createRevision", "modRevision"] as const) {
    const operand = given[field];
    if (operand !== undefined) conditions.push({ key, operator, field, operand });
  }
  const [condition] = conditions;
  if (condition && conditions.length === 1) return condition;
  throw new OptionError(`a comparison needs exactly one of ${Object.keys(fields).join(", ")}`);
}

function stepOf(operation: Operation): Step {
  if (typeof operation === "object" && operation !== null) {
    if ("get" in operation) {
      checkOptions("a get", operation, { get: someData });
      return { type: "get", ...keysOf("a get", operation.get) };
    }
    if ("put" in operation) {
      checkOptions("a put", operation, { put: someData, value: someData });
      return putStep(operation.put, operation.value);
    }
    if ("delete" in operation) {
      checkOptions("a delete", operation, { delete: someData, prefix: aBoolean });
      return { type: "delete", ...keysOf("a delete", operation.delete, operation.prefix) };
    }
  }
  return refuse("an operation", "{ get: key }, { put: key, value } or { delete: key }", operation);
}
