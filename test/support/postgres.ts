import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { programPath } from "./programs.js";

const VERSIONS = "/usr/lib/postgresql";

export function postgresProgram(name) {
  const versions = existsSync(VERSIONS) ? readdirSync(VERSIONS).sort((a, b) => b - a) : [];
  return programPath(
    name,
    versions.map((version) => join(VERSIONS, version, "bin")),
  );
}

/** PostgreSQL will not run as root. */
export function postgresOwner() {
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  return process.getuid() === 0 ? { uid: id("-u"), gid: id("-g") } : {};
}
