import { constants } from "node:os";
import { OperationError } from "../base/errors.js";

const PERIOD_MS = { terminal: 200, log: 2000 };
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function formatBytes(bytes: number): string {
  if (bytes < 2 ** 10) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 2 ** 10).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** Long work with files. */
export interface Job {
  readonly signal: AbortSignal;
  /** Makes the callback that one stage reports to. That throws once the job is interrupted. */
  stage(verb: string): (doneBytes: number, totalBytes?: number) => void;
}

/** Shows progress on stderr. A first signal lets the work clean up after itself, and a second ends it at once. */
export async function runJob<T>(work: (job: Job) => Promise<T>): Promise<T> {
  const { stderr } = process;
  const controller = new AbortController();
  const interrupt = (signal: (typeof SIGNALS)[number]): void => {
    if (controller.signal.aborted) process.exit(128 + constants.signals[signal]);
    controller.abort(new OperationError("interrupted", `stopped by ${signal}; nothing was written`));
  };
  let shownAtMs = performance.now();
  let drawn = false;
  const stage: Job["stage"] = (verb) => (doneBytes, totalBytes) => {
    controller.signal.throwIfAborted();
    if (performance.now() - shownAtMs < PERIOD_MS[stderr.isTTY ? "terminal" : "log"]) return;
    shownAtMs = performance.now();
    const text = `${verb} ${formatBytes(doneBytes)}${totalBytes ? ` of ${formatBytes(totalBytes)}` : ""}`;
    drawn = stderr.isTTY;
    console.error(drawn ? `${text}\x1b[K\x1b[A` : text);
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    return await work({ signal: controller.signal, stage });
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
    if (drawn) stderr.write("\x1b[K");
  }
}
