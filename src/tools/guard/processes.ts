// The system's process table. Signal 0 is not enough, since it counts a zombie as present.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { codeOf } from "../../base/errors.js";

export interface ProcessEntry {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly name: string;
  /** False for a zombie, which will never run again. */
  readonly running: boolean;
}

/** Timers get a turn this often, so that a long table cannot make a signal late. */
const READS_PER_TURN = 64;
const PS_TIMEOUT_MS = 5000;
const PS_OUTPUT_MAX_BYTES = 64 << 20;

export async function readFromProc(only?: number): Promise<ProcessEntry[]> {
  const pids = only === undefined ? readdirSync("/proc").map(Number).filter(Number.isInteger) : [only];
  const entries: ProcessEntry[] = [];
  for (const [index, pid] of pids.entries()) {
    if ((index + 1) % READS_PER_TURN === 0) await setImmediate();
    const stat = readStat(pid);
    if (!stat) continue;
    // The name may itself hold spaces and brackets.
    const nameEnd = stat.lastIndexOf(")");
    const fields = stat.slice(nameEnd + 2).split(" ");
    const [state, parent, group, threads] = [fields[0], fields[1], fields[2], fields[17]];
    entries.push({
      pid,
      parent: Number(parent),
      group: Number(group),
      name: stat.slice(stat.indexOf("(") + 1, nameEnd),
      // A process shows as a zombie once its first thread has exited, even while others run.
      running: (state !== "Z" && state !== "X") || Number(threads) > 1,
    });
  }
  return entries;
}

function readStat(pid: number): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/stat`, "latin1");
  } catch (error) {
    // Any other failure, such as too many open files, must not make a process look dead.
    if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}

export async function readFromPs(only?: number): Promise<ProcessEntry[]> {
  const columns = ["pid", "ppid", "pgid", "stat", "comm"].flatMap((column) => ["-o", `${column}=`]);
  const limits = { timeout: PS_TIMEOUT_MS, maxBuffer: PS_OUTPUT_MAX_BYTES };
  const { stdout } = await promisify(execFile)("/bin/ps", ["-A", ...columns], limits);
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\S+) *(.*)$/gm)]
    .map(([, pid, parent, group, state = "", name = ""]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      name,
      running: !state.startsWith("Z"),
    }))
    .filter(({ pid }) => only === undefined || pid === only);
}

/** Every process, or only the given one. Undefined if the table cannot be read. */
export function readProcesses(only?: number): Promise<ProcessEntry[] | undefined> {
  return (process.platform === "linux" ? readFromProc : readFromPs)(only).catch(() => undefined);
}
