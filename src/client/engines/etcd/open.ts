import { resolveHost } from "../../../net/resolve.js";
import type { Engine, EngineSettings } from "../../engine.js";
import { originsOf } from "../origins.js";
import { openEtcd } from "./engine.js";
import { openTarget } from "./target.js";

export async function open({ endpoints, options, clock, random }: EngineSettings): Promise<Engine> {
  const origins = originsOf(endpoints, options.tls !== undefined);
  const { dial, auth } = await openTarget(origins, options);
  const { timeout: timeoutMs, signal } = options;
  return openEtcd({ clock, random, endpoints: origins, resolve: resolveHost, dial, auth, timeoutMs, signal });
}
