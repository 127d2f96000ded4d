import { accessSync, constants, existsSync, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { RunError } from "./run-error.js";

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Finds a program of the system's, also if the PATH was cut down for the command. */
export function findProgram(name: string): string | undefined {
  const directories = ["/usr/bin", "/bin", ...(process.env.PATH?.split(":") ?? [])];
  return directories
    .filter(isAbsolute)
    .map((directory) => join(directory, name))
    .find(isExecutable);
}

/** Throws what starting the program would, so that a standby does not find out only when it is needed. */
export function checkRunnable(program: string, platform = process.platform): void {
  if (platform === "win32") {
    throw new RunError(
      "unsupported",
      "run and lock need process groups, which Windows lacks: use WSL, or the library's lock()",
    );
  }
  const isPath = program.includes("/");
  // Without PATH the shell has a default of its own.
  const directories = isPath ? [] : process.env.PATH?.split(":");
  if (!directories) return;
  const candidates = isPath ? [program] : directories.map((directory) => join(directory, program));
  if (candidates.some(isExecutable)) return;
  const found = program === "" ? undefined : candidates.find((path) => existsSync(path));
  if (found !== undefined) {
    const advice = statSync(found).isDirectory()
      ? "it is a directory"
      : `it is not executable; try chmod +x ${found}`;
    throw new RunError("not-executable", `cannot run ${program}: ${advice}`);
  }
  const cause = isPath ? "there is no such file" : "it is not in PATH";
  throw new RunError("not-found", `cannot run ${JSON.stringify(program)}: ${cause}${hintFor(program)}`);
}

function hintFor(program: string): string {
  if (/\s/.test(program)) return "; for a line of shell, write: sh -c 'LINE'";
  return !program.includes("/") && isExecutable(program) ? `; did you mean ./${program}?` : "";
}
