// V8's flags hold for every thread of the process, but a member's thread is started without Node's arguments.
import { getEnvironmentData, setEnvironmentData } from "node:worker_threads";

const KEY = "tenure:node-flags";

function nodeFlags(): string {
  return String(getEnvironmentData(KEY) ?? [process.env.NODE_OPTIONS, ...process.execArgv].join(" "));
}

/** Lets threads that start from now on see them. */
export function shareHeapFlags(): void {
  setEnvironmentData(KEY, nodeFlags());
}

/** 0 if it was not given. As in V8, the last one counts, and `_` is as good as `-`. */
export function heapFlagMib(name: "max-old-space-size" | "max-semi-space-size"): number {
  const given = nodeFlags()
    .replaceAll("_", "-")
    .matchAll(new RegExp(`--${name}=(\\d+)`, "g"));
  return Number([...given].at(-1)?.[1] ?? 0);
}
