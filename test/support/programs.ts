// Other people's programs, which .ci/install installs. They run only within `isolated`.

import { once } from "node:events";
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { PREFIX } from "../../harness/installed.js";
import { until } from "../../harness/until.js";
import { Child } from "./child.js";
import { assertIsolated } from "./isolated.js";

const { PATH } = process.env;
const WAIT_MAX_MS = 120_000;
const EXITED = Symbol();

/** The path of a program. A missing one fails the test. */
export function programPath(name, directories = [join(PREFIX, "bin"), ...PATH.split(":")]) {
  const path = directories.map((directory) => resolve(directory, name)).find((each) => existsSync(each));
  if (!path) throw new Error(`${name} is not installed; run .ci/install`);
  return path;
}

/** A running program. `options` are those of `spawn`. The caller must `kill()` it. */
export class Program extends Child {
  constructor(name, args, options = {}) {
    assertIsolated();
    super([programPath(name), ...args], { stdio: ["ignore", "pipe", "pipe"], ...options });
    this.name = basename(name);
    this.exited = once(this.child, "exit");
  }

  get running() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Resolves to the first truthy result of `check`, which may throw meanwhile. Fails if the program exits. */
  async until(check) {
    const options = { what: String(check), limitMs: WAIT_MAX_MS, intervalMs: 100, retryErrors: true };
    try {
      const result = await until(() => (this.running ? check() : EXITED), options);
      if (result === EXITED) throw new Error(`it exited without ${check}`);
      return result;
    } catch (cause) {
      throw new Error(`${this.name}: ${cause.message}\n${this.output.slice(-6000)}`, { cause });
    }
  }

  async kill(signal = "SIGKILL") {
    this.child.kill(signal);
    return this.exited;
  }
}
