// Tenure has one set of keys and sessions. A request that is meant for any other must not be carried out on it.
import { textIn } from "../auth/credentials.js";
import type { Metadata } from "../service.js";
import type { Field } from "./body.js";
import { type Call, DATACENTER } from "./call.js";
import { Rejection } from "./reply.js";

const DEFAULT = "default";
/** Every way to name a set, and the only name that each may have here. */
const SCOPES: readonly { field: string; parameters: string[]; header?: string; only: string }[] = [
  { field: "Datacenter", parameters: ["dc", "datacenter"], only: DATACENTER },
  { field: "Namespace", parameters: ["ns"], header: "X-Consul-Namespace", only: DEFAULT },
  { field: "Partition", parameters: ["partition"], header: "X-Consul-Partition", only: DEFAULT },
  { field: "Peer", parameters: ["peer"], only: "" },
  { field: "SamenessGroup", parameters: ["sameness-group"], only: "" },
];

export function checkRequestScope(query: Call["query"], metadata: Metadata): void {
  for (const { parameters, header, only } of SCOPES) {
    for (const name of parameters) check("query parameter", name, query.get(name), only);
    if (header) check("header", header, textIn(metadata, header.toLowerCase()), only);
  }
}

/** For an object in a body, such as a session or a transaction's operation. */
export function checkFieldScope(object: Field): void {
  for (const { field, only } of SCOPES) check("field", field, object.get(field).string(), only);
}

function check(kind: string, name: string, given: string | undefined, only: string): void {
  if (!given || given === only) return;
  if (only === DATACENTER) throw new Rejection(500, `No path to datacenter: Tenure has only ${DATACENTER}`);
  const has = only === "" ? "none" : "only the default";
  throw new Rejection(400, `Bad request: Invalid ${kind}: "${name}" - Tenure has ${has}`);
}
