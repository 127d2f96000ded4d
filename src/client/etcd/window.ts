import { Rotation } from "../../base/rotation.js";
import { abortable, type Signal } from "../signals.js";

/** Lets a limited number in at once, and the rest in the order in which they came. */
export class Window {
  readonly #waiting = new Rotation<() => void>();
  #free: number;

  constructor(size: number) {
    this.#free = size;
  }

  tryEnter(): boolean {
    if (this.#free === 0) return false;
    this.#free--;
    return true;
  }

  async enter(signal: Signal): Promise<void> {
    if (this.tryEnter()) return;
    await abortable<void>(signal, (admit) => {
      this.#waiting.add(admit);
      return () => this.#waiting.delete(admit);
    });
  }

  leave(): void {
    const admit = this.#waiting.take();
    if (admit) admit();
    else this.#free++;
  }

  /** Lifts the limit for good. */
  open(): void {
    this.#free = Infinity;
    for (const admit of this.#waiting) admit();
    this.#waiting.clear();
  }
}
