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

  /** Removes the one whose turn it is. Asking a plain set for its first steps over all that it has lost. */
  take(): T | undefined {
    const member = this.next();
    if (member !== undefined) this.delete(member);
    return member;
  }

  override delete(member: T): boolean {
    const deleted = super.delete(member);
    // An iterator at rest keeps alive every table that the set has had since it last moved.
    if (this.size === 0) this.#cursor = this.values();
    return deleted;
  }
}
