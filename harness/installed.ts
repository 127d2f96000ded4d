// Where .ci/install puts the programs that do not go on the PATH.
import { homedir } from "node:os";
import { join } from "node:path";

const { TEST_TENURE_PROGRAMS, XDG_CACHE_HOME } = process.env;

export const PREFIX: string =
  TEST_TENURE_PROGRAMS || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "tenure-test-programs");

/** The path of a program of etcd 3.5. Those on the PATH are the machine's own, which on Debian 12 are 3.4. */
export function etcd35(name: "etcd" | "etcdctl" | "etcdutl"): string {
  return join(PREFIX, "etcd-3.5", "bin", name);
}

/** The command of the first release, which every later one must be able to take over from. */
export const FIRST_RELEASE: string = join(PREFIX, "tenure-0.1.0", "dist", "cli", "main.js");
