import { setTimeout } from "node:timers/promises";
import { readProcesses } from "./processes.js";

const CHECK_INTERVAL_MS = 250;

/** npx names the program that it was asked for, and every descendant inherits that. */
function launchedByNpx(): boolean {
  const { npm_lifecycle_event: event, npm_lifecycle_script: script = "" } = process.env;
  return event === "npx" && /^["']?tenure\b/.test(script);
}

/**
 * Calls back if this is `npx tenure` and npx dies. Whoever kills npx means to end `tenure`, but npx
 * cannot pass on SIGKILL, and passes other signals only to a shell that may stand in between.
 */
export async function watchLauncher(onDeath: () => void): Promise<void> {
  if (!launchedByNpx()) return;
  const parentPid = process.ppid;
  const [parent] = (await readProcesses(parentPid)) ?? [];
  const shell = parent && /(^|\/)(ba|da|z)?sh$/.test(parent.name) ? parent : undefined;
  const shellIsOrphaned = async (): Promise<boolean> => {
    const [now] = (shell && (await readProcesses(shell.pid))) ?? [];
    return now !== undefined && now.parent !== shell?.parent;
  };
  while (process.ppid === parentPid && !(await shellIsOrphaned())) {
    await setTimeout(CHECK_INTERVAL_MS, undefined, { ref: false });
  }
  onDeath();
}
