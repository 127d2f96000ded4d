/** Runs tasks one at a time, in the order given. One that fails does not stop the next. */
export class SerialQueue {
  #tail: Promise<void> = Promise.resolve();
  #size = 0;
  readonly #ended = (): void => {
    this.#size--;
  };

  /** The tasks that run or wait. A caller that needs a bound checks this first. */
  get size(): number {
    return this.#size;
  }

  run<T>(task: () => Promise<T>): Promise<T> {
    const result = this.#tail.then(task);
    this.#size++;
    this.#tail = result.then(this.#ended, this.#ended);
    return result;
  }

  /** Resolves once every task given so far has ended, in whatever way. */
  async drained(): Promise<void> {
    await this.#tail;
  }
}
