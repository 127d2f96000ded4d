import { Worker } from "node:worker_threads";
import { deferred } from "../base/deferred.js";
import { messageOf } from "../base/errors.js";
import { shareHeapFlags } from "./config/heap-flags.js";
import type { ServeOptions } from "./config/options.js";
import type { WorkerReport } from "./worker.js";

export type { ServeOptions };

/** A member that could not start, or that stopped by itself. The message gives the cause and the next step. */
export class ServerError extends Error {
  override readonly name = "ServerError";

  constructor(
    /** Such as `option`, `listen`, `locked`, `full`, `damaged` or `newer-format`. */
    readonly kind: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A running member. It keeps the process alive until it is closed. */
export interface Server extends AsyncDisposable {
  /** What to pass to `connect`. */
  readonly endpoints: string;
  /**
   * Resolves once the member has been closed. Rejects with a `ServerError` if it stops by itself, as on a
   * full disk; unless that is handled, it ends the process like any unhandled rejection.
   */
  readonly closed: Promise<void>;
  /** Hands over if it leads, finishes the calls in flight, and frees its ports and data directory. */
  close(): Promise<void>;
}

/**
 * Runs a member in a worker thread, so that a busy application cannot stall it. Resolves once it serves,
 * which in a cluster takes a quorum. `signal` ends that wait and stops the member.
 *
 * @example
 * const server = await serve({ dataDir: "data" });
 * const client = await connect(server.endpoints);
 */
export async function serve(options: ServeOptions & { readonly signal?: AbortSignal } = {}): Promise<Server> {
  if (typeof options !== "object" || options === null)
    throw new ServerError("option", "the options of serve() are an object");
  const { signal, ...workerData } = options;
  if (signal !== undefined && !(signal instanceof AbortSignal))
    throw new ServerError("option", "signal is an AbortSignal");
  signal?.throwIfAborted();
  const worker = startWorker(workerData);
  const ready = deferred<string>();
  let failure: ServerError | undefined;
  worker.on("message", (report: WorkerReport) => {
    if (report.type === "ready") ready.resolve(report.clientUrls.join());
    else failure = new ServerError(report.kind, report.message);
  });
  worker.on("error", (cause) => {
    failure = new ServerError("crashed", `the member's thread crashed: ${messageOf(cause)}`, { cause });
  });
  const exited = new Promise<void>((resolve) => worker.once("exit", () => resolve()));
  const close = (): Promise<void> => {
    worker.postMessage("stop");
    return exited;
  };

  signal?.addEventListener("abort", close);
  const endpoints = await Promise.race([ready.promise, exited]);
  signal?.removeEventListener("abort", close);
  if (endpoints === undefined || signal?.aborted) {
    await exited;
    throw failure ?? signal?.reason;
  }
  const closed = exited.then(() => {
    if (failure) throw failure;
  });
  return { endpoints, closed, close, [Symbol.asyncDispose]: close };
}

function startWorker(workerData: ServeOptions): Worker {
  try {
    // The application's flags, such as its loaders or --input-type, are not meant for this thread.
    shareHeapFlags();
    return new Worker(new URL("worker.js", import.meta.url), { workerData, execArgv: [] });
  } catch (cause) {
    throw new ServerError("option", `options must be plain values: ${messageOf(cause)}`, { cause });
  }
}
