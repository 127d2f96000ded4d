import {
  type Compare,
  Compare_CompareResult as Relation,
  Compare_CompareTarget as Target,
} from "../protocol/generated/etcd_pb.js";
import { deletion, type Entry } from "./entry.js";
import { rangeOf } from "./key-range.js";
import type { KeyView } from "./keyspace.js";
import type { Steps } from "./steps.js";
import { ascending, toText } from "./text.js";

const MISSING = deletion("", 0);

/** Whether it holds for every key in its range. With no key there, numbers are 0 and any test of value fails. */
export function* holds(keys: KeyView, compare: Compare): Steps<boolean> {
  const difference = differenceOf(compare);
  let found = false;
  for (const entry of keys.scan(rangeOf(compare))) {
    if (!satisfies(difference(entry), compare.result)) return false;
    found = true;
    yield 1;
  }
  return found || (compare.target !== Target.VALUE && satisfies(difference(MISSING), compare.result));
}

// As in etcd, an operand of the wrong kind is zero, an unknown target is equal, and an unknown relation holds.
function differenceOf({ target, targetUnion: operand }: Compare): (entry: Entry) => number {
  const numeric = (field: "version" | "createRevision" | "modRevision"): ((entry: Entry) => number) => {
    const number = operand.case === field ? Number(operand.value) : 0;
    return (entry) => entry[field] - number;
  };
  switch (target) {
    case Target.VERSION:
      return numeric("version");
    case Target.CREATE:
      return numeric("createRevision");
    case Target.MOD:
      return numeric("modRevision");
    case Target.VALUE: {
      const value = operand.case === "value" ? toText(operand.value) : "";
      return (entry) => ascending(entry.value, value);
    }
    case Target.LEASE:
      return (entry) => ascending(entry.lease, operand.case === "lease" ? operand.value : 0n);
    default:
      return () => 0;
  }
}

function satisfies(difference: number, relation: Relation): boolean {
  switch (relation) {
    case Relation.EQUAL:
      return difference === 0;
    case Relation.NOT_EQUAL:
      return difference !== 0;
    case Relation.GREATER:
      return difference > 0;
    case Relation.LESS:
      return difference < 0;
    default:
      return true;
  }
}
