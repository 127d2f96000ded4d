import { sleep } from "../../../src/base/clock.js";
import type { WatchRecord, WriteRecord } from "../../check/history.js";
import type { RegisterOperation } from "../../check/linearizability.js";
import type { ClientHost } from "../../client-host.js";
import type { Machine } from "../../machine.js";
import type { Dice } from "../../random.js";
import type { World } from "../../world.js";

/** What the clients did and saw. */
export class Records {
  /** By key. */
  readonly registers = new Map<string, RegisterOperation[]>();
  readonly writes: WriteRecord[] = [];
  readonly watches: WatchRecord[] = [];
  /** The watch that each client or machine has open. */
  readonly watching = new Map<ClientHost | Machine, WatchRecord>();
  /** When each client last had an answer. */
  readonly servedAtMs = new Map<ClientHost, number>();
  #lastStamp = 0;

  /** The time in microseconds, but greater at each call: the order within one virtual instant counts. */
  stamp({ time }: World): number {
    this.#lastStamp = Math.max(this.#lastStamp + 1, Math.floor(time.nowMs * 1000));
    return this.#lastStamp;
  }
}

/** What an activity of one client's process has to work with. */
export interface Actor {
  readonly world: World;
  readonly host: ClientHost;
  readonly dice: Dice;
  readonly records: Records;
  /** Aborts when the clients are to stop writing. */
  readonly stopping: AbortSignal;
}

export function think({ host, dice }: Actor, maxMs: number): Promise<void> {
  return sleep(host.clock, dice.between(0, maxMs));
}
