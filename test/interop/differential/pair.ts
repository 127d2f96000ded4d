import { onTestFinished } from "vitest";
import { startServer } from "../../support/servers.js";
import { Comparison } from "./run.js";

export const chosen = process.env.TENURE_DIFFERENTIAL_SEEDS;
if (chosen && !/^\d+(-\d+)?$/.test(chosen))
  throw new Error("TENURE_DIFFERENTIAL_SEEDS must be N or FIRST-LAST");
const [first, last = first] = (chosen || "1-20").split("-").map(Number);
export const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);

export async function startPair() {
  const ours = await startServer("tenure");
  const etcd = await startServer("etcd", ["--bcrypt-cost=4"]).catch((error) =>
    ours.remove().then(() => Promise.reject(error)),
  );
  return {
    servers: [ours, etcd],
    urls: [ours.url, etcd.url],
    remove: () => Promise.all([ours.remove(), etcd.remove()]),
  };
}

export async function freshComparison() {
  const pair = await startPair();
  const comparison = new Comparison("scripted", pair.urls);
  onTestFinished(async () => {
    comparison.close();
    await pair.remove();
  });
  return comparison;
}
