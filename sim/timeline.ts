import { createHash } from "node:crypto";
import type { Logger } from "../src/base/logger.js";
import type { VirtualTime } from "./time.js";

const ROUTINE = /^saved a snapshot/;

export interface Note {
  readonly atMs: number;
  readonly who: string;
  readonly text: string;
}

/** What happened in a run: notes for a person, and a digest of those and of all traffic. */
export class Timeline {
  readonly notes: Note[] = [];
  readonly #time: VirtualTime;
  readonly #hash = createHash("sha256");
  readonly #instant = new Float64Array(1);

  constructor(time: VirtualTime) {
    this.#time = time;
  }

  get digest(): string {
    return this.#hash.copy().digest("hex").slice(0, 16);
  }

  note(who: string, text: string): void {
    this.notes.push({ atMs: this.#time.nowMs, who, text });
    this.trace(`${who} ${text}`);
  }

  /** Adds to the digest only. */
  trace(data: string | Uint8Array): void {
    this.#instant[0] = this.#time.nowMs;
    this.#hash.update(this.#instant).update(data);
  }

  logger(who: string): Logger {
    const log = (fields: object, message: string): void => {
      const pairs = Object.entries(fields).map(([name, value]) => `${name}=${value}`);
      this.note(who, pairs.length > 0 ? `${message} (${pairs.join(", ")})` : message);
    };
    return { info: log, warn: log, error: log };
  }

  /** Every note, one to a line. */
  format(): string {
    return lines(this.notes);
  }

  /** The last notes that are not routine. */
  formatEnd(count: number): string {
    return lines(this.notes.filter(({ text }) => !ROUTINE.test(text)).slice(-count));
  }
}

function lines(notes: readonly Note[]): string {
  return notes
    .map(({ atMs, who, text }) => `${seconds(atMs).padStart(10)}  ${who.padEnd(8)} ${text}`)
    .join("\n");
}

export function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(3)} s`;
}
