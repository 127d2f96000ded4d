// npm run chaos. The run is a child with a process group of its own, and each of the two cleans up after the
// other. So nothing is left behind even if one of them gets SIGKILL.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { constants } from "node:os";
import { makeDirectory } from "../harness/directory.js";
import { messageOf } from "../src/base/errors.js";
import { readOptions, USAGE } from "./options.js";

async function main(): Promise<number> {
  const options = readOptions(process.argv.slice(2));
  if (options === undefined) {
    console.log(USAGE);
    return 0;
  }
  mkdirSync(options.out, { recursive: true });
  const scratch = makeDirectory();
  const run = fork(new URL("run.js", import.meta.url), [JSON.stringify(options), scratch.path], {
    detached: true,
    env: { ...process.env, TMPDIR: scratch.path },
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => run.kill(signal));
  const [code, signal] = await once(run, "exit");
  try {
    process.kill(-(run.pid as number), "SIGKILL");
  } catch {
    // The group is empty, as it should be.
  }
  scratch.remove();
  return code ?? 128 + constants.signals[signal as NodeJS.Signals];
}

process.exitCode = await main().catch((error) => {
  console.error(`chaos: ${messageOf(error)}`);
  return 2;
});
