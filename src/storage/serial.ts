/** Runs tasks one at a time, in the order given. */
export class Serial {
  #tail: Promise<unknown> = Promise.resolve();

  run<T>(task: () => Promise<T>): Promise<T> {
    const result = this.#tail.then(task);
    this.#tail = result.catch(() => {});
    return result;
  }

  /** Resolves once every task given so far has ended, in whatever way. */
  async drained(): Promise<void> {
    await this.#tail;
  }
}
