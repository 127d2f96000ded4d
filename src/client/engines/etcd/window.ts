import { Rotation } from "../../../base/rotation.js";
import { abortable, type Signal } from "../../signals.js";

/** None enters once this much is in. It is what a renewal can find ahead of it on its connection. */
export const WINDOW_MAX_BYTES = 4 * 2 ** 20;

/** Lets a limited number in at once, and the rest in the order in which they came. */
export class Window {
  readonly #waiting = new Rotation<() => void>();
  #free: number;
  #freeBytes = WINDOW_MAX_BYTES;

  constructor(size: number) {
    this.#free = size;
  }

  tryEnter(bytes = 0): boolean {
    if (!this.#hasRoom) return false;
    this.#free--;
    this.#freeBytes -= bytes;
    return true;
  }

  async enter(signal: Signal, bytes = 0): Promise<void> {
    if (this.tryEnter(bytes)) return;
    await abortable<void>(signal, (resolve) => {
      const admit = (): void => {
        this.tryEnter(bytes);
        resolve();
      };
      this.#waiting.add(admit);
      return () => this.#waiting.delete(admit);
    });
  }

  leave(bytes = 0): void {
    this.#free++;
    this.#freeBytes += bytes;
    this.#admit();
  }

  /** Lifts the limit for good. */
  open(): void {
    this.#free = this.#freeBytes = Infinity;
    this.#admit();
  }

  get #hasRoom(): boolean {
    return this.#free > 0 && this.#freeBytes > 0;
  }

  #admit(): void {
    while (this.#hasRoom && this.#waiting.size > 0) this.#waiting.take()?.();
  }
}
