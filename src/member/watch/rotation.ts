/** A set whose members take turns. */
export class Rotation<T> extends Set<T> {
  #cursor = this.values();

  /** Whose turn it is, or undefined if the set is empty. */
  next(): T | undefined {
    const { done, value } = this.#cursor.next();
    if (!done) return value;
    this.#cursor = this.values();
    return this.#cursor.next().value;
  }

  override delete(member: T): boolean {
    const deleted = super.delete(member);
    // An iterator at rest keeps alive every table that the set has had since it last moved.
    if (this.size === 0) this.#cursor = this.values();
    return deleted;
  }
}
