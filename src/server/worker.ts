// The thread in which `serve()` runs a member. It ends by itself once the member has.
import { parentPort, workerData } from "node:worker_threads";
import { present } from "../base/assert.js";
import { kindOf, messageOf } from "../base/errors.js";
import { configure } from "./config/config.js";
import { start } from "./start.js";

export type WorkerReport =
  | { readonly type: "ready"; readonly clientUrls: readonly string[] }
  | { readonly type: "failed"; readonly kind: string; readonly message: string };

const parent = present(parentPort ?? undefined, "this file runs as a worker");
const report = (message: WorkerReport): void => parent.postMessage(message);

try {
  const server = await start(configure(workerData));
  parent.once("message", server.stop);
  if (await server.ready) report({ type: "ready", clientUrls: server.clientUrls });
  const error = await server.ended;
  if (error !== undefined) throw error;
} catch (error) {
  const kind = kindOf(error);
  if (kind === undefined) throw error;
  report({ type: "failed", kind, message: messageOf(error) });
} finally {
  parent.unref();
}
