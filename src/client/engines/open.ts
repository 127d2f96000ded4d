// Picks an engine by the scheme of the endpoints. Each is loaded only once it is picked.
import { OptionError } from "../../base/errors.js";
import type { Client, ConnectOptions } from "../api.js";
import type { Context } from "../context.js";

/** What `connect` hands to an engine. */
export interface Opening extends Pick<Context, "clock" | "random" | "processName" | "warn"> {
  /** As written, and at least one. All are of this engine, and none has credentials in it. */
  readonly endpoints: readonly string[];
  /** Their types are checked. An engine refuses those that it has no use for. */
  readonly options: ConnectOptions;
}

export type EngineName = "etcd" | "consul" | "kubernetes";

const LOADERS: Record<EngineName, () => Promise<{ open(opening: Opening): Promise<Client> }>> = {
  etcd: () => import("./etcd/open.js"),
  consul: () => import("./consul/open.js"),
  kubernetes: () => import("./kubernetes/open.js"),
};

export async function openEngine(opening: Opening): Promise<Client> {
  const engine = engineOf(opening.endpoints);
  if (opening.options.aclToken !== undefined && engine !== "consul")
    throw new OptionError("an ACL token is only for endpoints that start with consul://");
  return (await LOADERS[engine]()).open(opening);
}

export function engineOf(endpoints: readonly string[]): EngineName {
  const [first = "etcd", second] = new Set(endpoints.map(engineOfOne));
  if (second) throw new OptionError(`the endpoints mix ${first} and ${second}; name those of one cluster`);
  return first;
}

function engineOfOne(endpoint: string): EngineName {
  if (/^consul(\+\w+)?:\/\//i.test(endpoint)) return "consul";
  return /^kubernetes:\/\//i.test(endpoint) ? "kubernetes" : "etcd";
}
