import { fromBinary, type JsonValue, toJson } from "@bufbuild/protobuf";
import { type Command, CommandSchema } from "../../protocol/generated/command_pb.js";
import type { RequestOp } from "../../protocol/generated/etcd_pb.js";
import { type Entry, EntryKind } from "../../raft/durable.js";
import { leasesNamedBy } from "../../state/classify.js";
import { nameOf } from "../../state/records.js";
import { toText } from "../../state/text.js";

export const NAMES_LOGGED_MAX = 20;

/** Any other, such as a change to users, may hold secrets, and is only named. */
const SHOWN: readonly unknown[] = [
  ...["put", "deleteRange", "txn", "compact", "advertise", "scrub", "consul"],
  ...["grantLease", "revokeLease", "renewLeases", "expireLeases", "noteRemaining"],
];

export interface Described {
  /** For the log, so without values. */
  readonly summary: { readonly operation: string; readonly keys: string[]; readonly leases: string[] };
  readonly whole: JsonValue | undefined;
}

export function describeEntry({ kind, data }: Entry): Described | undefined {
  const command = kind === EntryKind.COMMAND ? fromBinary(CommandSchema, data) : undefined;
  if (command?.operation.case === undefined) return undefined;
  const { operation } = command;
  const keys = [...new Set(keysIn(operation))].slice(0, NAMES_LOGGED_MAX);
  const leases = leasesNamedBy(operation).slice(0, NAMES_LOGGED_MAX);
  return {
    summary: { operation: operation.case, keys, leases: leases.map((id) => id.toString(16)) },
    whole: SHOWN.includes(operation.case) ? toJson(CommandSchema, command) : undefined,
  };
}

function keysIn({ case: kind, value }: Command["operation"] | RequestOp["request"]): string[] {
  switch (kind) {
    case "put":
    case "requestPut":
    case "deleteRange":
    case "requestDeleteRange":
      return [nameOf(toText(value.key))];
    case "txn":
    case "requestTxn":
      return [...value.success, ...value.failure].flatMap(({ request }) => keysIn(request));
    case "consul":
      return value.change.case === "transaction"
        ? value.change.value.steps.map(({ key }) => nameOf(toText(key)))
        : [];
    default:
      return [];
  }
}
