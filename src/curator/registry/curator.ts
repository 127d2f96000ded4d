import { type Clock, systemClock } from "../../base/clock.js";
import { type Client, type Tenure, UnsupportedError } from "../../client/index.js";
import type { CuratorOptions, RequestHandler, Service } from "../api.js";
import { CuratorError } from "../errors.js";
import { sendJson, targetOf } from "../http/reply.js";
import { Log } from "../log.js";
import { A_TOKEN, checkShape, type Shape } from "../options.js";
import type { RouterHooks } from "../service/router.js";
import { COPY_SHAPE, checkClient, startCopy } from "../service/service.js";
import { Access } from "./access.js";
import { Registry } from "./registry.js";
import { handlerOf } from "./routes.js";

const UPLOAD_MAX_MS = 30_000;
/** Enough to keep a distant leader busy, and few enough that a fleet's burst waits at the follower. */
export const FORWARDS_MAX = 128;

const SHAPE: Shape = {
  ...COPY_SHAPE,
  operatorToken: A_TOKEN,
  joinToken: A_TOKEN,
  autoApprove: "true or false",
  allowInsecure: "true or false",
};

/**
 * Starts one copy of the node registry, and resolves once it listens.
 *
 * @example
 * await using curator = await startCurator(client, { id: "a", listen: "http://127.0.0.1:7400" });
 */
export function startCurator(client: Client, options: CuratorOptions): Promise<Service> {
  return startCuratorOn(systemClock, client, options);
}

/** @internal Refuses options that cannot work, with no need of a store. */
export function checkCurator(options: CuratorOptions): Access {
  checkShape("the curator", options, SHAPE, ["listen"]);
  return new Access(options);
}

/** @internal */
export async function startCuratorOn(
  clock: Clock,
  client: Client,
  options: CuratorOptions,
): Promise<Service> {
  const access = checkCurator(options);
  checkClient(client);
  if (!client.capabilities.kv)
    throw new UnsupportedError("the curator needs an engine with a key-value store");
  // Loaded here, so that an agent or a plain service does not pay for it.
  const metrics = new (await import("./metrics.js")).CuratorMetrics();
  const log = new Log(clock, options.logger);
  const policy = {
    access,
    autoApprove: options.autoApprove ?? false,
    onHeartbeat: () => metrics.heartbeats.inc(),
  };
  /** For the metrics alone. */
  let latest: Registry | undefined;

  async function handler(tenure: Tenure): Promise<RequestHandler> {
    const registry = await Registry.open(clock, log, tenure);
    if (!tenure.signal.aborted) latest = registry;
    tenure.defer(() => {
      if (latest === registry) latest = undefined;
    });
    return handlerOf(registry, policy);
  }

  const hooks: RouterHooks = {
    take({ request, response }) {
      access.checkBrowser(request);
      access.checkTokensKept(request);
      if (request.method !== "GET") return undefined;
      const [path] = targetOf(request);
      if (path === "/metrics") return metrics.send(response, service.leader !== undefined, latest);
      if (path !== "/health") return undefined;
      if (!service.leader) throw new CuratorError("no-leader", "this copy knows no leader");
      return Promise.resolve(sendJson(response, { healthy: true }));
    },
    isQuick: ({ request }) =>
      request.method === "POST" && /^\/v1\/nodes\/[^/?]+\/heartbeat$/.test(request.url ?? ""),
    failed: ({ kind }) => metrics.errors.inc({ kind }),
  };
  const service = await startCopy(
    client,
    { ...options, name: options.name ?? "curator", handler },
    {
      clock,
      log,
      hooks,
      uploadMaxMs: UPLOAD_MAX_MS,
      forwardsMax: FORWARDS_MAX,
      onLeader: (leader) => leader && metrics.leaderChanges.inc(),
    },
  );
  return service;
}
