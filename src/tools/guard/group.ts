import type { Readable } from "node:stream";
import { assert } from "../../base/assert.js";
import { type Clock, sleep, type Timer } from "../../base/clock.js";
import { mark } from "../../base/coverage.js";
import { deferred } from "../../base/deferred.js";
import { codeOf } from "../../base/errors.js";
import { readProcesses } from "./processes.js";

/** The ids of a command's process group, and of the anchor in it (see prepared-command.ts). */
export interface GroupIds {
  readonly group: number;
  readonly anchor: number;
}

const SIGHTING_INTERVAL_MS = 100;
/** Process ids are given out in rotation, and one is trusted for this long after its anchor was seen. */
export const SIGHTING_FRESH_MS = 1000;
const POLL_MIN_MS = 2;
const POLL_MAX_MS = 100;

/**
 * Signals a process group only while its id cannot belong to another. An id is not reused while its
 * group has a member, and the anchor stays a member until SIGKILL. Its socket closes when it dies, or
 * if the command's parent holds the socket too, once the command has also died.
 */
export class ProcessGroup {
  readonly #killed = deferred();
  /** Resolves once the group has had its last signal. */
  readonly killed = this.#killed.promise;
  readonly #clock: Clock;
  readonly #ids: GroupIds;
  readonly #timers = new Set<Timer>();
  #anchored = true;
  #sightedMs: number;

  constructor(clock: Clock, ids: GroupIds, anchorSocket: Readable) {
    assert(ids.group > 1, "a group's id is not one that means every process");
    this.#clock = clock;
    this.#ids = ids;
    this.#sightedMs = clock.monotonicMs();
    const lost = (): void => this.#anchorDied();
    anchorSocket.on("end", lost).on("error", lost).resume();
    this.#watchAnchor();
  }

  signal(signal: NodeJS.Signals): void {
    this.#ifAnchored(() => {
      this.#send(signal);
      if (signal === "SIGKILL") this.#finish();
      // A stopped process would not act on it.
      else if (signal !== "SIGCONT") this.#send("SIGCONT");
    });
  }

  signalLeader(signal: NodeJS.Signals): void {
    this.#ifAnchored(() => this.#send(signal, this.#ids.group));
  }

  /** SIGSTOP, because SIGTSTP has no effect on a group without a controlling terminal. */
  suspend(then: () => void): void {
    this.#ifAnchored(() => {
      this.#send("SIGSTOP");
      then();
    });
  }

  killAfter(delayMs: number): void {
    this.#after(delayMs, () => this.signal("SIGKILL"));
  }

  /** Kills the group as soon as only the anchor is left, and resolves when nothing in it can run. */
  async gone(): Promise<void> {
    for (let pauseMs = POLL_MIN_MS; ; pauseMs = Math.min(2 * pauseMs, POLL_MAX_MS)) {
      // A listing can miss a process that forks, so only one begun after SIGKILL proves anything.
      const killed = !this.#anchored;
      const survivors = await this.survivors();
      if (killed && survivors?.length === 0) return;
      if (survivors?.every((pid) => pid === this.#ids.anchor)) this.signal("SIGKILL");
      await sleep(this.#clock, pauseMs);
    }
  }

  /** The members that are not zombies. Undefined if there are members, but none can be seen. */
  async survivors(): Promise<number[] | undefined> {
    if (this.#send(0) === "ESRCH") return [];
    const members = (await readProcesses())?.filter(({ group }) => group === this.#ids.group);
    if (!members?.length) return undefined;
    return members.filter(({ running }) => running).map(({ pid }) => pid);
  }

  /** Two turns, so that all input is read in between: the anchor may have died during a freeze. */
  #ifAnchored(action: () => void): void {
    this.#clock.soon(() => this.#clock.soon(() => this.#anchored && action()));
  }

  #watchAnchor(): void {
    const nowMs = this.#clock.monotonicMs();
    this.#ifAnchored(() => {
      this.#sightedMs = nowMs;
      // The socket does not tell of its death while the command's parent holds that too.
      if (this.#send(0, this.#ids.anchor) === "ESRCH") this.signal("SIGKILL");
      this.#after(SIGHTING_INTERVAL_MS, () => this.#watchAnchor());
    });
  }

  /** Most likely the whole group was killed. If it was the anchor alone, this is the last chance. */
  #anchorDied(): void {
    if (!this.#anchored) return;
    if (this.#clock.monotonicMs() - this.#sightedMs <= SIGHTING_FRESH_MS) this.#send("SIGKILL");
    else mark("guard: the anchor died during a freeze");
    this.#finish();
  }

  #finish(): void {
    this.#anchored = false;
    for (const timer of this.#timers) timer.cancel();
    this.#killed.resolve();
  }

  #after(delayMs: number, callback: () => void): void {
    if (!this.#anchored) return;
    const timer = this.#clock.after(delayMs, () => {
      this.#timers.delete(timer);
      callback();
    });
    this.#timers.add(timer);
  }

  /** Returns the code of a failure. Whoever cannot be signalled shows up among the survivors. */
  #send(signal: NodeJS.Signals | 0, target = -this.#ids.group): string | undefined {
    try {
      process.kill(target, signal);
      return undefined;
    } catch (error) {
      return codeOf(error);
    }
  }
}
