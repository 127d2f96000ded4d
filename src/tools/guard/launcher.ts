import { setTimeout } from "node:timers/promises";
import { readProcesses } from "./processes.js";

const CHECK_INTERVAL_MS = 250;

/** What npm was asked to run, if that is `tenure` itself, in the foreground. */
const TENURE_SCRIPT = /^["']?tenure["']?(\s[^&]*)?$/;

/**
 * Calls back if npx or `npm run` started this process, and dies. Whoever kills npm means to end `tenure`,
 * but npm cannot pass on SIGKILL, and passes other signals only to a shell that may stand in between.
 */
export async function watchLauncher(onDeath: () => void): Promise<void> {
  if (!TENURE_SCRIPT.test(process.env.npm_lifecycle_script ?? "")) return;
  // A `tenure` that the command starts in turn has some other parent.
  delete process.env.npm_lifecycle_script;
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
