// The process of a run, which main.ts starts. However it ends, it gives a verdict and writes its timeline.

import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { WaitTimeoutError } from "../harness/until.js";
import { present } from "../src/base/assert.js";
import { Cluster } from "./cluster.js";
import { Journal } from "./journal.js";
import { Network } from "./network.js";
import type { Options } from "./options.js";
import { play } from "./play.js";
import { pageOf } from "./report/page.js";
import { summaryOf } from "./report/summary.js";

const EXIT_CODES = { ok: 0, illegal: 1, unknown: 3 };
const HALT_CHECK_SPACING_MS = 500;

const options: Options = JSON.parse(process.argv[2] ?? "");
const scratch = present(process.argv[3], "main.ts names the directory that it made for this run");
const logs = join(scratch, "logs");
// This runs after the handler that kills the children, which an import has set.
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
mkdirSync(logs);

const journal = new Journal(options);
const surroundings = { options, journal, logs, network: new Network() };
const cluster = await Cluster.reserve(surroundings);

function conclude(exitCode?: number): never {
  for (const member of cluster.members) member.drain();
  const timeline = join(options.out, "timeline.html");
  writeFileSync(timeline, pageOf(journal));
  const lines = [...summaryOf(journal), `Timeline: ${timeline}`];
  if (journal.findings.length > 0) {
    cpSync(logs, join(options.out, "logs"), { recursive: true });
    lines.push(`Logs: ${join(options.out, "logs")}`);
  }
  console.log(lines.join("\n"));
  process.exit(exitCode ?? EXIT_CODES[journal.verdict]);
}

function cutShort(why: string, exitCode?: number): never {
  journal.doubt("whole run", why);
  conclude(exitCode);
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => cutShort(`it was ended by ${signal}`, 128 + constants.signals[signal]));
}
process.on("disconnect", () => cutShort("its parent process died"));
if (!process.connected) cutShort("its parent process died");
process.on("uncaughtException", (error) => cutShort(`it failed: ${error.stack}`));
// Nobody reading is no reason to stop.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
// Nothing restarts what has halted, so there is no recovery to wait for.
setInterval(
  () => journal.findings.some(({ check }) => check === "no halt") && conclude(),
  HALT_CHECK_SPACING_MS,
);

console.error(`Running against ${options.program} with seed ${options.seed}. Ctrl-C ends it.`);
try {
  await play(surroundings, cluster);
} catch (error) {
  // On a slow machine a time-out proves nothing, so it is never more than "unknown".
  if (!(error instanceof WaitTimeoutError)) throw error;
  journal.doubt("recovery", error.message);
}
conclude();
