// The table of engines. One is picked by the scheme of the endpoints, and is loaded only then.
import { OptionError } from "../../base/errors.js";
import type { Engine, EngineSettings } from "../engine.js";

export type EngineName = "etcd" | "consul" | "kubernetes";

interface Registration {
  /** Each scheme, and what follows it. */
  readonly forms: readonly string[];
  load(): Promise<{ open(settings: EngineSettings): Promise<Engine> }>;
}

const ENGINES: Record<EngineName, Registration> = {
  etcd: { forms: ["http://HOST:PORT", "https://HOST:PORT"], load: () => import("./etcd/open.js") },
  consul: {
    forms: ["consul://HOST:PORT", "consul+https://HOST:PORT"],
    load: () => import("./consul/open.js"),
  },
  kubernetes: { forms: ["kubernetes://NAMESPACE"], load: () => import("./kubernetes/open.js") },
};

export async function openEngine(settings: EngineSettings): Promise<Engine> {
  const name = engineOf(settings.endpoints);
  if (settings.options.aclToken !== undefined && name !== "consul")
    throw new OptionError("an ACL token is only for endpoints that start with consul://");
  return (await ENGINES[name].load()).open(settings);
}

export function engineOf(endpoints: readonly string[]): EngineName {
  const [first = "etcd", second] = new Set(endpoints.map(engineOfOne));
  if (second) throw new OptionError(`the endpoints mix ${first} and ${second}; name those of one cluster`);
  return first;
}

function engineOfOne(endpoint: string): EngineName {
  const [scheme] = /^[a-z][a-z\d+.-]*:\/\//.exec(endpoint.toLowerCase()) ?? [];
  if (scheme === undefined) return "etcd";
  for (const [name, { forms }] of Object.entries(ENGINES))
    if (forms.some((form) => form.startsWith(scheme))) return name as EngineName;
  const known = Object.values(ENGINES).flatMap(({ forms }) => forms);
  // The rest of it may hold a secret.
  throw new OptionError(
    `${scheme}… is not an endpoint: its scheme is unknown; write one of ${known.join(", ")}`,
  );
}
