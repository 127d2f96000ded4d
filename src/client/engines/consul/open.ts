import { resolveHost } from "../../../net/resolve.js";
import { type Engine, type EngineSettings, TIMEOUT_DEFAULT_MS } from "../../engine.js";
import { originsOf } from "./address.js";
import { openConsul } from "./engine.js";
import { openTransport } from "./http.js";

export async function open({ endpoints, options, clock, random }: EngineSettings): Promise<Engine> {
  const origins = originsOf(endpoints, options);
  const transport = await openTransport(options);
  const { timeout: timeoutMs = TIMEOUT_DEFAULT_MS, signal } = options;
  return openConsul({ clock, random, origins, resolve: resolveHost, transport, timeoutMs, signal });
}
