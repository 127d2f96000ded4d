const KIB = 1024;

export const WINDOW_MIN_BYTES = 256 * KIB;
export const WINDOW_MAX_BYTES = 4096 * KIB;
/** The shortest lease lasts 2 s, and its renewal must get through the log in a small part of that. */
export const DELAY_TARGET_MS = 200;

/**
 * How much of one member's writes may be in the log and not yet applied. The log keeps its order, so this is
 * what a renewal can find ahead of it. It doubles in each round trip that is quick, and halves in each slow one.
 */
export class Window {
  #sizeBytes = WINDOW_MIN_BYTES;
  #usedBytes = 0;
  #delayMs = 0;

  /** A write that is larger than the window goes alone. */
  takes(bytes: number): boolean {
    return this.#usedBytes === 0 || this.#usedBytes + bytes <= this.#sizeBytes;
  }

  /** How long so much would take to enter, at the present pace. */
  waitMs(bytes: number): number {
    return (this.#delayMs * bytes) / Math.max(this.#sizeBytes, this.#usedBytes);
  }

  enter(bytes: number): void {
    this.#usedBytes += bytes;
  }

  /** It grows only while writes wait for it, and starts afresh after a rest: the disk may have slowed since. */
  leave(bytes: number, delayMs: number, wanted: boolean): void {
    this.#usedBytes -= bytes;
    this.#delayMs = delayMs;
    if (delayMs > DELAY_TARGET_MS) this.#sizeBytes = Math.max(WINDOW_MIN_BYTES, this.#sizeBytes - bytes / 2);
    else if (wanted) this.#sizeBytes = Math.min(WINDOW_MAX_BYTES, this.#sizeBytes + bytes);
    else if (this.#usedBytes === 0) this.#sizeBytes = WINDOW_MIN_BYTES;
  }
}
