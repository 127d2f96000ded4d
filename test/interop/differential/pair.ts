import { describe, onTestFinished } from "vitest";
import { startServer } from "../../../harness/servers.js";
import { isolated } from "../../support/isolated.js";
import { Comparison } from "./run.js";

export const chosen = process.env.TENURE_DIFFERENTIAL_SEEDS;
if (chosen && !/^\d+(-\d+)?$/.test(chosen))
  throw new Error("TENURE_DIFFERENTIAL_SEEDS must be N or FIRST-LAST");
const [first, last = first] = (chosen || "1-20").split("-").map(Number);
export const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);

/** Defines a file's tests once for each etcd. Where the two differ, Tenure follows 3.5. */
export function againstEachEtcd(fileUrl, defineTests) {
  isolated(fileUrl, () => describe.each(["etcd", "etcd-3.5"])("beside %s", defineTests));
}

export async function startPair(release) {
  const ours = await startServer("tenure", ["--initial-revision=1"]);
  const etcd = await startServer(release, ["--bcrypt-cost=4"]).catch((error) =>
    ours.remove().then(() => Promise.reject(error)),
  );
  return {
    isCurrent: release === "etcd-3.5",
    servers: [ours, etcd],
    urls: [ours.url, etcd.url],
    remove: () => Promise.all([ours.remove(), etcd.remove()]),
  };
}

export async function freshComparison(release) {
  const pair = await startPair(release);
  const comparison = new Comparison("scripted", pair);
  onTestFinished(async () => {
    comparison.close();
    await pair.remove();
  });
  return comparison;
}
