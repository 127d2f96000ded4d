// Makes a command's process group before the command starts, so that it never runs unguarded.
import { spawn } from "node:child_process";
import { Socket } from "node:net";
import { constants } from "node:os";
import { assert } from "../../base/assert.js";
import type { GroupIds } from "./group.js";
import { RunError } from "./run-error.js";
import { findProgram } from "./runnable.js";

const COMMON_SIGNALS = "HUP INT QUIT ABRT USR1 USR2 PIPE ALRM TERM TSTP";

/**
 * The anchor is an idle shell in the group, which keeps the group's id from being reused. `tenure` and
 * the guard both hold the other end of its socket, so if both die it kills the group itself.
 */
const ANCHOR = "echo $$ $1 >&3; read -r _ <&3; kill -s KILL 0";

/**
 * The wrapper leaves the anchor behind, as an orphan that the command's `wait` will not see. Then it waits
 * for the token, and becomes the command. Without a token the command never starts.
 */
const WRAPPER = `
( trap '' ${COMMON_SIGNALS}
  exec /bin/sh -c '${ANCHOR}' tenure $$ anchor </dev/null >/dev/null 2>&1 4<&- & )
exec 3<&-
read -r TENURE_TOKEN <&4 || exit
export TENURE_TOKEN
exec "$@" 4<&-`;

/**
 * Node reports a death by a signal that it has no name for, such as a real-time one, as exit code 0. So the
 * command's parent is this shell, which turns any signal into 128+n and keeps its own remarks on it off stderr.
 * It stays outside the group: a command that did not lead its group could leave it, as `timeout` would.
 */
const PARENT = `
trap : ${COMMON_SIGNALS}
exec 5>&2 2>/dev/null
( exec "$@" 2>&5 5>&- )
exit $?`;

export interface PreparedCommand {
  readonly ids: GroupIds;
  readonly anchorSocket: Socket;
  readonly exitCode: Promise<number>;
  start(token: bigint): void;
}

/** The exit code by which a shell reports a death by this signal. */
export function exitCodeFor(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** Only `setsid` lets a shell start a group. macOS lacks it, and has no real-time signals either. */
function shellArguments(command: readonly string[]): string[] {
  const wrapper = ["-c", WRAPPER, "tenure", ...command];
  const setsid = findProgram("setsid");
  return setsid === undefined ? wrapper : ["-c", PARENT, "tenure", setsid, "/bin/sh", ...wrapper];
}

export function prepareCommand(command: readonly string[]): Promise<PreparedCommand> {
  return new Promise((resolve, reject) => {
    const fail = (cause: string): void => {
      reject(new RunError("no-process", `cannot start /bin/sh to run ${command[0]}: ${cause}`));
    };
    const child = spawn("/bin/sh", shellArguments(command), {
      detached: true,
      stdio: ["inherit", "inherit", "inherit", "pipe", "pipe"],
    });
    child.on("error", (error) => fail(error.message));
    if (child.pid === undefined) return;
    const [, , , anchorSocket, tokenSocket] = child.stdio;
    assert(anchorSocket instanceof Socket && tokenSocket instanceof Socket, "a child's pipes are sockets");
    const exitCode = new Promise<number>((exited) => {
      child.on("exit", (code, signal) => exited(signal ? exitCodeFor(signal) : Number(code)));
    });
    // A wrapper that has been killed is reported by its exit code.
    tokenSocket.on("error", () => {}).resume();
    anchorSocket.on("error", () => {});
    anchorSocket.once("close", () => {
      tokenSocket.destroy();
      fail("it could not fork; check the limit on processes");
    });
    anchorSocket.once("data", (line) => {
      const [anchor = 0, group = 0] = String(line).split(" ").map(Number);
      resolve({
        ids: { group, anchor },
        anchorSocket,
        exitCode,
        start: (token) => void tokenSocket.end(`${token}\n`),
      });
    });
  });
}
