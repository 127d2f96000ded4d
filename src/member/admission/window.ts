const KIB = 1024;

const WINDOW_MIN_BYTES = 32 * KIB;
const WINDOW_FIRST_BYTES = 192 * KIB;
export const WINDOW_MAX_BYTES = 4096 * KIB;
/** The shortest lease lasts 2 s, and its renewal must get through the log in a small part of that. */
const DELAY_ADDED_MAX_MS = 200;

/**
 * How much of one member's writes may be in the log and not yet applied. The log keeps its order, so this is
 * what a renewal can find ahead of it. Each round trip scales it to the delay that is allowed, and at most doubles it.
 */
export class Window {
  #sizeBytes = WINDOW_FIRST_BYTES;
  #usedBytes = 0;
  #delayMs = 0;
  /** What the network and the disks take anyway. No smaller window would save that. */
  #leastDelayMs = Number.POSITIVE_INFINITY;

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

  /** It grows only while writes wait for it, and gives that up after a rest: the disk may have slowed since. */
  leave(bytes: number, delayMs: number, wanted: boolean): void {
    this.#usedBytes -= bytes;
    this.#delayMs = delayMs;
    this.#leastDelayMs = Math.min(this.#leastDelayMs, delayMs, DELAY_ADDED_MAX_MS);
    const share = (this.#leastDelayMs + DELAY_ADDED_MAX_MS) / delayMs;
    if (share < 1) this.#sizeBytes = Math.max(WINDOW_MIN_BYTES, this.#sizeBytes - bytes * (1 - share));
    else if (wanted)
      this.#sizeBytes = Math.min(WINDOW_MAX_BYTES, this.#sizeBytes + bytes * Math.min(1, share - 1));
    else if (this.#usedBytes === 0) this.#sizeBytes = Math.min(this.#sizeBytes, WINDOW_FIRST_BYTES);
  }
}
