import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { type ServerProcess, startServer, TENURE } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { readProcesses } from "../../src/tools/guard/processes.js";
import { Child } from "../support/child.js";
import { makeDirectory } from "../support/scratch.js";

/** Logs "who token pid" ten times a second, from a shell and from its grandchild. Both ignore SIGTERM. */
const STUBBORN_JOB = `#!/bin/sh
trap '' TERM
exec >>beats
export BEAT='while [ -e beats ] && echo "$WHO \${TENURE_TOKEN:-0} $$"; do sleep 0.1; done'
sh -c 'sh -c "$BEAT" & wait' &
eval "$BEAT"
`;

export async function isRunning(pid) {
  return (await readProcesses(pid)).some(({ running }) => running);
}

export function isStopped(pid) {
  const state =
    process.platform === "linux"
      ? readFileSync(`/proc/${pid}/stat`, "latin1").split(") ")[1]
      : String(execFileSync("ps", ["-o", "stat=", "-p", String(pid)]));
  return state.startsWith("T");
}

/** The beats of `who` that were logged after someone else's first. */
export function overlapOf(beats, who) {
  const takeover = beats.findIndex((beat) => beat.who !== who);
  return takeover < 0 ? [] : beats.slice(takeover).filter((beat) => beat.who === who);
}

/** One test's directory, processes and lock name. It takes the test's context, so tests can run at once. */
export class Scene {
  static #count = 0;
  name = `scene-${Scene.#count++}`;
  #programs = [];
  #onTestFinished;

  constructor({ onTestFinished }, endpoints) {
    const directory = makeDirectory();
    this.path = directory.path;
    this.#onTestFinished = onTestFinished;
    this.env = { ...process.env, TENURE_ENDPOINTS: endpoints };
    writeFileSync(join(this.path, "job.sh"), STUBBORN_JOB, { mode: 0o755 });
    writeFileSync(join(this.path, "beats"), "");
    onTestFinished(() => {
      for (const { child } of this.#programs) child.kill("SIGKILL");
      // A job that has lost its log ends at its next beat.
      directory.remove();
    });
  }

  spawn(command, { env, cwd = this.path } = {}) {
    const program = new Child(command, { cwd, env: { ...this.env, ...env } });
    this.#programs.push(program);
    return program;
  }

  /** Runs an example from the docs with `tenure` on the PATH, and then ends what it left in the background. */
  example(script) {
    if (!existsSync(join(this.path, "tenure"))) symlinkSync(TENURE, join(this.path, "tenure"));
    const prelude = `trap '[ -z "$pids" ] || kill $pids; wait' EXIT; trap 'exit 1' TERM`;
    const noted = script.replaceAll(/ &$/gm, ' & pids="$pids $!"');
    const shell = this.spawn(["sh", "-ec", `${prelude}\n${noted}`], {
      env: { PATH: `${this.path}:${process.env.PATH}` },
    });
    this.#onTestFinished(async () => {
      shell.child.kill("SIGTERM");
      await shell.closed;
    });
    return shell.result();
  }

  start(args, env = {}) {
    return this.spawn([process.execPath, TENURE, ...args], { env });
  }

  run(args, input = "") {
    const program = this.start(args);
    program.child.stdin.end(input);
    return program.result();
  }

  /** Starts `tenure run` or `tenure lock` on the stubborn job. */
  contend(verb, who, flags = []) {
    return this.start([verb, this.name, "--id", who, ...flags, "--", "./job.sh"], { WHO: who });
  }

  beats(who) {
    const lines = readFileSync(join(this.path, "beats"), "utf8").split("\n").slice(0, -1);
    return lines
      .map((line) => line.split(" "))
      .map(([who, token, pid]) => ({ who, token: BigInt(token), pid: Number(pid) }))
      .filter((beat) => who === undefined || beat.who === who);
  }

  /** Waits until both processes of `who`'s job have logged a beat, with a token above the given one. */
  async job(who, above = -1n) {
    const beats = () => this.beats(who).filter(({ token }) => token > above);
    const pids = () => [...new Set(beats().map(({ pid }) => pid))];
    await this.until(() => pids().length >= 2);
    const running = async () => (await Promise.all(pids().map(isRunning))).includes(true);
    return { token: beats()[0].token, pids: pids(), running };
  }

  /** A failure shows what the scene's programs have printed. */
  until(condition, limitMs = undefined) {
    return until(condition, { limitMs, intervalMs: 25 }).catch((error) => {
      error.message += `\n${this.#programs.map(({ output }) => output).join("---\n")}`;
      throw error;
    });
  }

  says(program, text) {
    return this.until(() => (program.stdout + program.stderr).includes(text));
  }
}

export function jsonLines(text) {
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

/** Starts one server for the calling file, and returns a maker of scenes on it. */
export function scenesOn(program) {
  let server: ServerProcess;
  beforeAll(async () => {
    server = await startServer(program);
  });
  afterAll(() => server?.remove());
  return (context) => new Scene(context, server.url);
}
