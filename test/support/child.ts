import { spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";

/** A process, and all that it has printed. `options` are those of `spawn`. */
export class Child {
  /** Both streams, as they came. */
  output = "";
  stderr = "";
  /** Of stdout. */
  bytes = Buffer.alloc(0);

  constructor([program, ...args], options = {}) {
    const child = spawn(program, args, options);
    child.stdin?.on("error", () => {});
    child.stdout.on("data", (bytes) => (this.bytes = Buffer.concat([this.bytes, bytes])));
    child.stderr?.on("data", (text) => (this.stderr += text));
    for (const stream of [child.stdout, child.stderr]) stream?.on("data", (text) => (this.output += text));
    this.child = child;
    /** The exit code or the signal, once all the output is read. */
    this.closed = once(child, "close").then(([code, signal]) => code ?? signal);
  }

  get stdout() {
    return String(this.bytes);
  }

  async result() {
    return { code: await this.closed, stdout: this.stdout, stderr: this.stderr };
  }

  stop(signal = "SIGTERM") {
    this.child.kill(signal);
    return this.closed;
  }
}

/** A process that is killed when the test ends. */
export function launch(command, options = {}) {
  const launched = new Child(command, options);
  onTestFinished(() => void launched.child.kill("SIGKILL"));
  return launched;
}
