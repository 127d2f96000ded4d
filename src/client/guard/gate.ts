// Makes a command's process group before the command starts, so that it never runs unguarded.
import { type ChildProcess, spawn } from "node:child_process";
import { Socket } from "node:net";
import { constants } from "node:os";
import { assert } from "../../base/assert.js";
import type { GroupIds } from "./group.js";
import { RunError } from "./run-error.js";

/**
 * The anchor is an idle shell in the group, which keeps the group's id from being reused. `tenure` and
 * the guard both hold the other end of its socket, so if both die it kills the group itself.
 */
const ANCHOR = "echo $$ >&3; read -r _ <&3; kill -s KILL 0";

/**
 * The gate leaves the anchor behind, as an orphan that the command's `wait` will not see. Then it waits
 * for the token, and becomes the command. Without a token the command never starts.
 */
const GATE = `
( trap '' HUP INT QUIT ABRT USR1 USR2 PIPE ALRM TERM TSTP
  exec /bin/sh -c '${ANCHOR}' anchor </dev/null >/dev/null 2>&1 4<&- & )
exec 3<&-
read -r TENURE_TOKEN <&4 || exit
export TENURE_TOKEN
exec "$@" 4<&-`;

export interface Gate {
  readonly ids: GroupIds;
  readonly anchorSocket: Socket;
  /** The group's leader: the gate, and then the command. */
  readonly child: ChildProcess;
  readonly exitCode: Promise<number>;
  open(token: bigint): void;
}

/** The exit code by which a shell reports a death by this signal. */
export function exitCodeFor(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

export function startGate(command: readonly string[]): Promise<Gate> {
  return new Promise((resolve, reject) => {
    const fail = (cause: string): void => {
      reject(new RunError("no-process", `cannot start /bin/sh to run ${command[0]}: ${cause}`));
    };
    const child = spawn("/bin/sh", ["-c", GATE, "tenure", ...command], {
      detached: true,
      stdio: ["inherit", "inherit", "inherit", "pipe", "pipe"],
    });
    child.on("error", (error) => fail(error.message));
    const group = child.pid;
    if (group === undefined) return;
    const [, , , anchorSocket, latch] = child.stdio;
    assert(anchorSocket instanceof Socket && latch instanceof Socket, "a child's pipes are sockets");
    const exitCode = new Promise<number>((exited) => {
      child.on("exit", (code, signal) => exited(signal ? exitCodeFor(signal) : Number(code)));
    });
    // A gate that has been killed is reported by its exit code.
    latch.on("error", () => {}).resume();
    anchorSocket.on("error", () => {});
    anchorSocket.once("close", () => {
      latch.destroy();
      fail("it could not fork; check the limit on processes");
    });
    anchorSocket.once("data", (line) => {
      const ids = { group, anchor: Number(String(line)) };
      resolve({ ids, anchorSocket, child, exitCode, open: (token) => void latch.end(`${token}\n`) });
    });
  });
}
