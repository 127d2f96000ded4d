// What Linux tells of this run's own processes.
import { readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf } from "../src/base/errors.js";

/** Processes, sockets and files come and go while they are looked at. */
function unlessGone<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (["ENOENT", "ESRCH", "EACCES"].includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}

function statusOf(pid: number | undefined, field: string): string | undefined {
  const status = unlessGone(() => readFileSync(`/proc/${pid}/status`, "utf8"));
  return status?.match(new RegExp(`^${field}:\\s+(\\S+)`, "m"))?.[1];
}

export function isFrozen(pid: number | undefined): boolean {
  return statusOf(pid, "State") === "T";
}

export function residentBytes(pid: number | undefined): number | undefined {
  const kibibytes = statusOf(pid, "VmRSS");
  return kibibytes === undefined ? undefined : Number(kibibytes) * 1024;
}

export function diskBytes(directory: string): number {
  const names = unlessGone(() => readdirSync(directory, { recursive: true, encoding: "utf8" })) ?? [];
  return names.reduce(
    (sum, name) => sum + (unlessGone(() => statSync(join(directory, name)).blocks) ?? 0) * 512,
    0,
  );
}

/** Which of these processes has each TCP connection, by "its own port>the other end's". */
export async function ownersOfConnections(pids: ReadonlyMap<string, number>): Promise<Map<string, string>> {
  const table = await readFile("/proc/net/tcp", "utf8");
  const byInode = new Map<string | undefined, string>();
  for (const [name, pid] of pids) {
    for (const file of unlessGone(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const inode = unlessGone(() => readlinkSync(`/proc/${pid}/fd/${file}`))?.match(
        /^socket:\[(\d+)\]$/,
      )?.[1];
      if (inode) byInode.set(inode, name);
    }
  }
  const portOf = (address = ""): number => Number.parseInt(address.slice(-4), 16);
  const owners = new Map<string, string>();
  for (const line of table.split("\n")) {
    const columns = line.trim().split(/\s+/);
    const name = byInode.get(columns[9]);
    if (name) owners.set(`${portOf(columns[1])}>${portOf(columns[2])}`, name);
  }
  return owners;
}
