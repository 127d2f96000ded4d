import { mark } from "../base/coverage.js";
import { turnHasTime, type Work, workLater } from "./grpc-turns.js";

const SLICE_RESPONSES = 64;

export interface Responder {
  respond(): void;
}

/** A connection's unary responses are built only as its client reads them, and as the event loop has time. */
export class ResponseRoom implements Work {
  #unsentBytes = 0;
  readonly #waiting = new Set<Responder>();

  constructor(private readonly unsentMaxBytes: number) {}

  enter(responder: Responder): void {
    if (this.#unsentBytes >= this.unsentMaxBytes) {
      mark("grpc: a response waited for the client to read");
      this.#waiting.add(responder);
    } else if (this.#waiting.size === 0 && turnHasTime()) {
      responder.respond();
    } else {
      this.#waiting.add(responder);
      workLater(this);
    }
  }

  take(bytes: number): void {
    this.#unsentBytes += bytes;
  }

  /** Forgets a call, whether it was still waiting or had taken room. */
  leave(responder: Responder, bytes: number): void {
    this.#unsentBytes -= bytes;
    if (this.#waiting.size === 0) return;
    this.#waiting.delete(responder);
    if (bytes > 0) workLater(this);
  }

  slice(): boolean {
    let count = 0;
    for (const next of this.#waiting) {
      if (this.#unsentBytes >= this.unsentMaxBytes) return false;
      this.#waiting.delete(next);
      next.respond();
      if (++count === SLICE_RESPONSES || !turnHasTime()) break;
    }
    return this.#waiting.size > 0;
  }
}
