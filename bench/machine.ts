import { execFileSync } from "node:child_process";
import { readFileSync, statfsSync } from "node:fs";
import { arch, availableParallelism, cpus, loadavg, release, tmpdir, totalmem, type } from "node:os";
import type { ServerProcess } from "../harness/servers.js";
import { codeOf } from "../src/base/errors.js";
import { VERSION } from "../src/base/version.js";

const TMPFS_TYPE = 0x01021994;

/** What the figures were taken on, as a Markdown list. Throws if a program is missing. */
export function describeMachine(): string[] {
  const etcd = versionOf("etcd", "etcd-server", "etcd");
  const h2load = versionOf("h2load", "nghttp2-client", "nghttp2");
  const lines = [
    `- Tenure ${VERSION} on Node ${process.versions.node}, etcd ${etcd}, h2load ${h2load}`,
    `- ${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ` +
      `${type()} ${release()} on ${arch()}, load average ${loadavg()[0]?.toFixed(1)} at the start`,
  ];
  if (statfsSync(tmpdir()).type === TMPFS_TYPE) {
    lines.push(
      "- **The data is in memory (tmpfs), so no write is durable.** Set TMPDIR to a path on a disk.",
    );
  }
  return lines;
}

function versionOf(program: string, debian: string, homebrew: string): string | undefined {
  try {
    return /\d+\.\d+\.\d+/.exec(execFileSync(program, ["--version"], { encoding: "utf8" }))?.[0];
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    throw new Error(
      `${program} is not on the PATH; install it with \`apt-get install ${debian}\` or \`brew install ${homebrew}\``,
    );
  }
}

/** NaN once the member has exited. */
export function residentBytes({
  child: { pid, exitCode, signalCode },
}: Pick<ServerProcess, "child">): number {
  if (exitCode !== null || signalCode !== null) return Number.NaN;
  const kibibytes =
    process.platform === "linux"
      ? /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]
      : execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" });
  return Number(kibibytes) * 1024;
}

/** User and system time of all its threads, to 10 ms. */
export function cpuMs({ child: { pid } }: Pick<ServerProcess, "child">): number {
  if (process.platform !== "linux") {
    const time = execFileSync("ps", ["-o", "time=", "-p", String(pid)], { encoding: "utf8" });
    return 1000 * time.split(":").reduce((seconds, part) => 60 * seconds + Number(part), 0);
  }
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  // The name before these fields may hold spaces.
  const fields = stat.slice(stat.lastIndexOf(")")).split(" ");
  return 10 * (Number(fields[12]) + Number(fields[13]));
}
