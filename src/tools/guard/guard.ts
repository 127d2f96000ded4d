// The `tenure` process's side of the guard. The guard itself is guard-main.ts.
import { type ChildProcess, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { Deadline, Margins } from "./deadline.js";
import type { GroupIds } from "./group.js";
import type { PreparedCommand } from "./prepared-command.js";

/** The guard's one argument. It inherits the anchor's socket as descriptor 3, and is sent deadlines. */
export interface GuardOrders extends GroupIds {
  readonly margins: Margins;
  /** The most time that the command gets once `tenure` has died. */
  readonly orphanGraceMs: number;
}

export type GuardReport =
  | { readonly kind: "ready" }
  /** It will enforce this deadline. */
  | { readonly kind: "armed"; readonly deadline: Deadline }
  /** A deadline is near, and it is about to signal a command that was still running. */
  | { readonly kind: "interrupting" };

const GUARD_MAIN = fileURLToPath(new URL("./guard-main.js", import.meta.url));

export class Guard {
  /** Resolves once it is dead and all its reports are delivered, to a few words on how it died. */
  readonly ended: Promise<string>;
  readonly #child: ChildProcess;

  constructor(
    prepared: PreparedCommand,
    margins: Margins,
    orphanGraceMs: number,
    onReport: (report: GuardReport) => void,
  ) {
    const orders: GuardOrders = { ...prepared.ids, margins, orphanGraceMs };
    // In a process session of its own, no signal meant for a terminal's job reaches it.
    this.#child = spawn(process.execPath, [GUARD_MAIN, JSON.stringify(orders)], {
      detached: true,
      env: { ...process.env, NODE_OPTIONS: "" },
      stdio: ["ignore", "ignore", "inherit", prepared.anchorSocket, "ipc"],
    });
    // Node stops reading a socket that it has shared.
    prepared.anchorSocket.resume();
    this.#child.on("message", onReport);
    this.ended = new Promise((resolve) => {
      this.#child.on("error", (error) => resolve(error.message));
      this.#child.on("close", (code, signal) => resolve(signal ?? `exit code ${code}`));
    });
  }

  extend(deadline: Deadline): void {
    // If this fails the guard has died, which `ended` reports.
    this.#child.send(deadline, () => {});
  }

  async dismiss(): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.ended;
  }
}
