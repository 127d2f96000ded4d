import type { Pacer, Work } from "../../../api/pacer.js";
import { mark } from "../../../base/coverage.js";

const SLICE_RESPONSES = 64;

export interface Responder {
  respond(): void;
}

/** A connection's unary responses are built only as its client reads them, and as the event loop has time. */
export class ResponseQueue implements Work {
  #unsentBytes = 0;
  readonly #waiting = new Set<Responder>();

  /** While a long response is built, the others of its kind, which wait for that and then for room. */
  #behindLong: Set<Responder> | undefined;

  constructor(
    private readonly unsentMaxBytes: number,
    private readonly pacer: Pacer,
  ) {}

  enter(responder: Responder): void {
    if (this.#unsentBytes >= this.unsentMaxBytes) {
      mark("grpc: a response waited for the client to read");
      this.#waiting.add(responder);
    } else if (this.#waiting.size === 0 && this.pacer.hasTime()) {
      responder.respond();
    } else {
      this.#waiting.add(responder);
      this.pacer.defer(this);
    }
  }

  /** If false, another is being built, and this one is asked to respond again after it. */
  beginLong(responder: Responder): boolean {
    const free = this.#behindLong === undefined;
    if (free) this.#behindLong = new Set();
    else this.#behindLong?.add(responder);
    return free;
  }

  endLong(): void {
    for (const responder of this.#behindLong ?? []) this.#waiting.add(responder);
    this.#behindLong = undefined;
    if (this.#waiting.size > 0) this.pacer.defer(this);
  }

  take(bytes: number): void {
    this.#unsentBytes += bytes;
  }

  /** Forgets a call, whether it was still waiting or had taken room. */
  leave(responder: Responder, bytes: number): void {
    this.#unsentBytes -= bytes;
    this.#behindLong?.delete(responder);
    if (this.#waiting.size === 0) return;
    this.#waiting.delete(responder);
    if (bytes > 0) this.pacer.defer(this);
  }

  slice(): boolean {
    let count = 0;
    for (const next of this.#waiting) {
      if (this.#unsentBytes >= this.unsentMaxBytes) return false;
      this.#waiting.delete(next);
      next.respond();
      if (++count === SLICE_RESPONSES || !this.pacer.hasTime()) break;
    }
    return this.#waiting.size > 0;
  }
}
