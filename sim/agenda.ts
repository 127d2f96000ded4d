export interface Appointment {
  readonly atMs: number;
  readonly order: number;
  /** Gone once it has run or been cancelled. */
  callback: (() => void) | undefined;
}

function before(a: Appointment, b: Appointment): boolean {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);
}

/** A binary heap, earliest first. Every simulated event passes through it. */
export class Agenda {
  readonly #heap: Appointment[] = [];

  get first(): Appointment | undefined {
    return this.#heap[0];
  }

  add(added: Appointment): void {
    const heap = this.#heap;
    let position = heap.length;
    while (position > 0) {
      const parent = heap[(position - 1) >> 1];
      if (parent === undefined || before(parent, added)) break;
      heap[position] = parent;
      position = (position - 1) >> 1;
    }
    heap[position] = added;
  }

  removeFirst(): void {
    const heap = this.#heap;
    const moved = heap.pop();
    if (moved === undefined || heap.length === 0) return;
    let position = 0;
    for (let at = 1; at < heap.length; at = 2 * position + 1) {
      const left = heap[at];
      const right = heap[at + 1];
      const child = left && right && before(right, left) ? right : left;
      if (child === undefined || before(moved, child)) break;
      heap[position] = child;
      position = child === left ? at : at + 1;
    }
    heap[position] = moved;
  }
}
