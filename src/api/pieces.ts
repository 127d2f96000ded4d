// A large response is built in pieces, and joined in steps.
import { BYTES_PER_COST, type Steps } from "../state/steps.js";

export const PIECE_BYTES = 32 * 1024;

export function lengthOf(pieces: readonly Uint8Array[]): number {
  return pieces.reduce((sum, { length }) => sum + length, 0);
}

export function* joined(pieces: readonly Uint8Array[]): Steps<Buffer> {
  const whole = Buffer.allocUnsafe(lengthOf(pieces));
  let at = 0;
  for (const piece of pieces) {
    whole.set(piece, at);
    at += piece.length;
    yield piece.length / BYTES_PER_COST / 2;
  }
  return whole;
}

/** Gathers many short texts, and keeps them outside the heap. */
export class TextPieces {
  readonly #pieces: Buffer[] = [];
  #rest = "";

  add(text: string): void {
    this.#rest += text;
    if (this.#rest.length >= PIECE_BYTES) this.#flush();
  }

  join(): Steps<Buffer> {
    this.#flush();
    return joined(this.#pieces);
  }

  #flush(): void {
    this.#pieces.push(Buffer.from(this.#rest));
    this.#rest = "";
  }
}
