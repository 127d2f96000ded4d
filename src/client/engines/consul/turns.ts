import { Rotation } from "../../../base/rotation.js";
import { abortable, type Signal } from "../../signals.js";
import type { Timeout } from "../../timeouts.js";

/** Lets a bounded number of jobs run at once, in the order in which they came. */
export class Turns {
  readonly #waiting = new Rotation<() => void>();

  constructor(private free: number) {}

  async take<T>(signal: Signal, timeout: Timeout, job: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else {
      const turn = abortable<void>(signal, (resolve) => {
        this.#waiting.add(resolve);
        return () => this.#waiting.delete(resolve);
      });
      await timeout.excluding(turn);
    }
    try {
      return await job();
    } finally {
      const next = this.#waiting.take();
      if (next) next();
      else this.free++;
    }
  }
}
