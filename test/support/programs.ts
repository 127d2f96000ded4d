// Other people's programs, which .ci/install installs. They run only within `isolated`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PREFIX } from "../../harness/installed.js";
import { assertIsolated } from "./isolated.js";

const { PATH } = process.env;
const WAIT_MAX_MS = 120_000;

/** The path of a program. A missing one fails the test. */
export function programPath(name, directories = [join(PREFIX, "bin"), ...PATH.split(":")]) {
  const path = directories.map((directory) => resolve(directory, name)).find((each) => existsSync(each));
  if (!path) throw new Error(`${name} is not installed; run .ci/install`);
  return path;
}

/** A running program. `options` are those of `spawn`. The caller must `kill()` it. */
export class Program {
  /** All that it has printed. */
  output = "";

  constructor(name, args, options = {}) {
    assertIsolated();
    this.name = basename(name);
    this.child = spawn(programPath(name), args, { stdio: ["ignore", "pipe", "pipe"], ...options });
    for (const stream of [this.child.stdout, this.child.stderr])
      stream.on("data", (text) => (this.output += text));
    this.exited = once(this.child, "exit");
  }

  get running() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Resolves to the first truthy result of `check`, which may throw meanwhile. Fails if the program exits. */
  async until(check) {
    let cause: unknown;
    for (const endMs = Date.now() + WAIT_MAX_MS; this.running && Date.now() < endMs; await sleep(100)) {
      try {
        const result = await check();
        if (result) return result;
      } catch (error) {
        cause = error;
      }
    }
    const state = this.running ? `ran for ${WAIT_MAX_MS} ms` : "exited";
    throw new Error(`${this.name} ${state} without ${check}\n${this.output.slice(-6000)}`, { cause });
  }

  async kill(signal = "SIGKILL") {
    this.child.kill(signal);
    return this.exited;
  }
}
