import { present } from "../../base/assert.js";
import type { Leader } from "../../raft/leader.js";
import { isSilence, type Tables, type Timer } from "../../state/consul/tables.js";
import type { Context } from "../context.js";
import { LeaseClock } from "../leases/lease-clock.js";
import { Silences } from "./silences.js";

const VERDICTS_MAX = 1000;

export interface Readings {
  readonly verdicts: { timer: string; startedAt: bigint; remainingMs: number }[];
  readonly heard: string[];
}

/** What a leader logs once in each term, as a restart may have given its own clock the full times. */
interface Pass {
  readonly term: number;
  /** Those whose remaining time it has yet to log. */
  readonly timers: Iterator<[string, Timer]>;
}

/** Any text has a number of its own, as an id that was read from a file need not be a UUID. */
const numberOf = (id: string): bigint => BigInt(`0x1${Buffer.from(id).toString("hex")}`);

/**
 * Times sessions and lock delays by the rules of leases. They have a `LeaseClock` to
 * themselves because etcd's clients choose their leases' ids, and could otherwise name one of these.
 */
export class Timers {
  readonly #clock: LeaseClock;
  readonly #ids = new Map<bigint, string>();
  readonly #silences: Silences;
  #pass: Pass | undefined;

  constructor(context: Context) {
    this.#clock = new LeaseClock(context.clock, context.settings.noteRemainingAfterMs);
    this.#silences = new Silences(context);
  }

  setRunning(running: boolean): void {
    this.#clock.setRunning(running);
  }

  /** When these were last started is not known, so each gets all the time that it could still have. */
  restart(tables: Tables): void {
    this.#clock.clear();
    this.#ids.clear();
    this.#silences.ids.clear();
    this.#pass = undefined;
    for (const [id] of tables.timers.under()) this.update(tables, id);
  }

  /** Brings the clock in line with what an entry has just done to a timer. */
  update(tables: Tables, id: string): void {
    const [timer, number] = [tables.timers.get(id), numberOf(id)];
    if (timer === undefined) {
      this.#clock.forget(number);
      this.#ids.delete(number);
      this.#silences.ids.delete(id);
      return;
    }
    if (isSilence(id)) {
      this.#silences.ids.add(id);
      return;
    }
    this.#ids.set(number, id);
    if (timer.remainingMs > 0) this.#clock.limit(number, timer.remainingMs);
    else this.#clock.start(number, timer.durationMs);
  }

  remainingMs(id: string): number | undefined {
    return this.#clock.remainingMs(numberOf(id));
  }

  /** What the leader should log now, if anything. */
  read(tables: Tables, leader: Leader): Readings | undefined {
    const heard = this.#silences.due();
    if (this.#ids.size + heard.length === 0) return undefined;
    const ids = new Set(this.#clock.due(VERDICTS_MAX).map((number) => this.#ids.get(number) ?? ""));
    // Whoever led before may restart with full times and lead again, so each term logs every timer once.
    if (this.#pass?.term !== leader.term)
      this.#pass = { term: leader.term, timers: tables.timers.clone().under() };
    const pass = this.#pass;
    while (ids.size < VERDICTS_MAX) {
      const next = pass.timers.next();
      if (next.done) break;
      if (this.#ids.has(numberOf(next.value[0]))) ids.add(next.value[0]);
    }

    const verdicts = [...ids].map((id) => {
      const { startedAt } = present(tables.timers.get(id), "the clock times only timers that exist");
      return { timer: id, startedAt: BigInt(startedAt), remainingMs: Math.ceil(this.#remainingMs(id)) };
    });
    return verdicts.length + heard.length > 0 ? { verdicts, heard } : undefined;
  }

  #remainingMs(id: string): number {
    return present(this.remainingMs(id), "the clock times every timer");
  }
}
