const KIB = 1024;

const WINDOW_MIN_BYTES = 32 * KIB;
/** What enters before any answer has come: more at a distance, up to about one write of the largest size. */
const FIRST = { bytes: 192 * KIB, bytesPerMs: 8 * KIB, maxBytes: 1536 * KIB };
const MOST = { bytes: 4096 * KIB, bytesPerMs: 40 * KIB };
/** The shortest lease lasts 2 s, and its renewal must get through the log in a small part of that. */
const DELAY_ADDED_MAX_MS = 200;

/**
 * How much of one member's writes may be in the log and not yet applied. The log keeps its order, so this is
 * what a renewal can find ahead of it. Each round trip scales it to the delay that is allowed, and at most doubles it.
 * The time that a write spends travelling is no sign of load, so it is left out of that delay.
 */
export class Window {
  /** Undefined at rest. */
  #learnedBytes: number | undefined;
  #usedBytes = 0;
  #delayMs = 0;
  /** What the disks take anyway. No smaller window would save that. */
  #leastWorkMs = Number.POSITIVE_INFINITY;
  /** Whether the last write met so little load that the window may double. */
  #roomy = true;

  constructor(private readonly distanceMs: () => number) {}

  /** A write that is larger than the window goes alone. */
  takes(bytes: number): boolean {
    return this.#usedBytes === 0 || this.#usedBytes + bytes <= this.#sizeBytes;
  }

  /** How long so much would take to enter: at the present pace, or at one that keeps doubling if it may. */
  waitMs(bytes: number): number {
    const windows = bytes / Math.max(this.#sizeBytes, this.#usedBytes);
    return (
      this.#delayMs * (this.#roomy && this.#sizeBytes < this.#mostBytes ? Math.log2(1 + windows) : windows)
    );
  }

  enter(bytes: number): void {
    this.#usedBytes += bytes;
  }

  /** It grows only while writes wait for it, and gives that up after a rest: the disk may have slowed since. */
  leave(bytes: number, delayMs: number, wanted: boolean): void {
    this.#usedBytes -= bytes;
    this.#delayMs = delayMs;
    const workMs = Math.max(0, delayMs - this.distanceMs());
    this.#leastWorkMs = Math.min(this.#leastWorkMs, workMs, DELAY_ADDED_MAX_MS);
    const spareMs = this.#leastWorkMs + DELAY_ADDED_MAX_MS - workMs;
    this.#roomy = spareMs >= workMs;
    const size = this.#sizeBytes;
    if (spareMs < 0) this.#learnedBytes = Math.max(WINDOW_MIN_BYTES, size + (bytes * spareMs) / delayMs);
    else if (wanted)
      this.#learnedBytes = Math.min(this.#mostBytes, size + bytes * Math.min(1, spareMs / workMs));
    else if (this.#usedBytes === 0 && (this.#roomy || size > this.#firstBytes))
      this.#learnedBytes = undefined;
  }

  get #sizeBytes(): number {
    return this.#learnedBytes ?? this.#firstBytes;
  }

  get #firstBytes(): number {
    return Math.min(FIRST.maxBytes, FIRST.bytes + FIRST.bytesPerMs * this.distanceMs());
  }

  get #mostBytes(): number {
    return MOST.bytes + MOST.bytesPerMs * this.distanceMs();
  }
}
