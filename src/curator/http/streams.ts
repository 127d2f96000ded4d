import type { ServerResponse } from "node:http";
import type { Clock } from "../../base/clock.js";
import { Condition } from "../condition.js";
import { CuratorError } from "../errors.js";
import { PLAIN_DATA } from "./reply.js";

export const STREAMS_MAX = 256;
/** A stream says something this often, so that its reader can tell quiet from frozen. */
export const QUIET_MAX_MS = 5000;
export const STALL_MAX_MS = 30_000;

/** Responses of one JSON value a line. Lines are made only as they are taken, so a slow reader queues none. */
export class Streams {
  #open = 0;

  constructor(private readonly clock: Clock) {}

  get open(): number {
    return this.#open;
  }

  /** The source's signal aborts when the reader has gone. */
  async send(
    response: ServerResponse,
    source: (signal: AbortSignal) => AsyncIterable<object>,
  ): Promise<void> {
    if (this.#open >= STREAMS_MAX) {
      throw new CuratorError("too-many", `${STREAMS_MAX} streams are open, which is the most; close some`);
    }
    if (response.destroyed) return;
    const gone = new AbortController();
    const drained = new Condition(this.clock);
    response.on("close", () => gone.abort()).on("drain", () => drained.notifyAll());
    response.writeHead(200, { "content-type": "application/x-ndjson", ...PLAIN_DATA });
    this.#open++;
    try {
      for await (const line of source(gone.signal)) {
        if (!response.write(`${JSON.stringify(line)}\n`)) await drained.wait(STALL_MAX_MS, gone.signal);
        if (response.destroyed || response.writableNeedDrain) break;
      }
    } finally {
      this.#open--;
      response.destroy();
    }
  }
}
