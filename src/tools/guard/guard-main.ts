// The guard: a process that kills a command's group before its lease can expire, whatever has become
// of the `tenure` process. It uses no network, and prints nothing until its work is done.
import { Socket } from "node:net";
import { present } from "../../base/assert.js";
import { sleep } from "../../base/clock.js";
import { Alarm, type Deadline, machineClock } from "./deadline.js";
import { ProcessGroup } from "./group.js";
import type { GuardOrders, GuardReport } from "./guard.js";
import { readProcesses } from "./processes.js";
import { writeError } from "./write-error.js";

/** A working `tenure` dismisses the guard within this time, and gives its own account. */
const DISMISSAL_WAIT_MS = 1000;

const orders: GuardOrders = JSON.parse(present(process.argv[2], "the guard is given its orders"));
const tenurePid = process.ppid;
const group = new ProcessGroup(machineClock, orders, new Socket({ fd: 3, writable: false }));
const terminateAlarm = new Alarm(machineClock, orders.margins.terminateMs, () => void terminate());
const killAlarm = new Alarm(machineClock, orders.margins.killMs, () => {
  // Both alarms ring at once after a stall.
  if (interrupted === undefined) interrupt();
  group.signal("SIGKILL");
});
let terminating = false;
let interrupted: boolean | undefined;

function report(message: GuardReport): void {
  process.send?.(message, undefined, undefined, () => {});
}

function interrupt(): void {
  interrupted = true;
  report({ kind: "interrupting" });
}

async function terminate(): Promise<void> {
  if (terminating) return;
  terminating = true;
  terminateAlarm.cancel();
  // A command that finished while `tenure` was frozen has not been cut short.
  const leader = await readProcesses(orders.group);
  if (leader?.some(({ running }) => running) ?? true) interrupt();
  else interrupted ??= false;
  group.signal("SIGTERM");
  await group.gone();
}

function orphaned(): void {
  group.killAfter(orders.orphanGraceMs);
  void terminate();
}

// A service manager signals every process of a service, and the command then needs its guard most.
for (const signal of ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"]) {
  process.on(signal, () => {});
}
process.on("message", (deadline: Deadline) => {
  terminateAlarm.set(deadline);
  killAlarm.set(deadline);
  if (!terminateAlarm.due) report({ kind: "armed", deadline });
});
process.on("disconnect", orphaned);
if (process.connected) report({ kind: "ready" });
else orphaned();

await group.killed;
if (process.connected) await sleep(machineClock, DISMISSAL_WAIT_MS);
if (interrupted) {
  const cause = process.connected ? "has stopped renewing its lease" : "has died; its lease will now expire";
  writeError(`tenure: the guard killed the command, because tenure (pid ${tenurePid}) ${cause}`);
}
process.exit();
