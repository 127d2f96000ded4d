import { Rotation } from "./rotation.js";

/** Decides who gets the next permit. */
export interface WaitQueue {
  readonly size: number;
  add(grant: () => void): void;
  delete(grant: () => void): void;
  take(): (() => void) | undefined;
}

/** A counting semaphore, first come first served by default. It has no timer: a caller bounds its own wait. */
export class Limiter {
  constructor(
    private free: number,
    private readonly queue: WaitQueue = new Rotation<() => void>(),
  ) {}

  get waiting(): number {
    return this.queue.size;
  }

  tryAcquire(): boolean {
    if (this.free === 0) return false;
    this.free--;
    return true;
  }

  /** For after `tryAcquire` has failed. Calls back with a permit held. Returns what gives up the wait. */
  wait(grant: () => void): () => void {
    this.queue.add(grant);
    return () => this.queue.delete(grant);
  }

  /** The permit goes straight to the next waiter, so that no newcomer overtakes it. */
  release(): void {
    const grant = this.queue.take();
    if (grant) grant();
    else this.free++;
  }
}
