import type { Outcome } from "../../state/consul/outcome.js";
import type { Text } from "../../state/text.js";

/** What a blocking query waits for: one name, or every name that begins so. */
export interface Topic {
  readonly name: Text;
  readonly prefix: boolean;
}

export const keyTopic = (key: Text, prefix: boolean): Topic => ({ name: `k${key}`, prefix });
/** With no id, every session. */
export const sessionTopic = (id = ""): Topic => ({ name: `s${id}`, prefix: id === "" });

/** Finds those whom a change concerns, at the cost of one look-up for each length of prefix in use. */
export class Topics<Subscriber> {
  readonly #exact = new Map<Text, Set<Subscriber>>();
  readonly #prefixesByLength = new Map<number, Map<Text, Set<Subscriber>>>();

  add({ name, prefix }: Topic, subscriber: Subscriber): void {
    const names = prefix ? (this.#prefixesByLength.get(name.length) ?? new Map()) : this.#exact;
    if (prefix) this.#prefixesByLength.set(name.length, names);
    names.set(name, (names.get(name) ?? new Set()).add(subscriber));
  }

  delete({ name, prefix }: Topic, subscriber: Subscriber): void {
    const names = prefix ? this.#prefixesByLength.get(name.length) : this.#exact;
    const subscribers = names?.get(name);
    subscribers?.delete(subscriber);
    if (subscribers?.size === 0) names?.delete(name);
    if (prefix && names?.size === 0) this.#prefixesByLength.delete(name.length);
  }

  /** The caller may delete each as it comes. */
  *concerned({ keys, sessions }: Pick<Outcome, "keys" | "sessions">): Generator<Subscriber> {
    for (const key of keys) yield* this.#on(keyTopic(key, false).name);
    for (const id of sessions) yield* this.#on(sessionTopic(id).name);
  }

  *#on(name: Text): Generator<Subscriber> {
    yield* this.#exact.get(name) ?? [];
    for (const [length, names] of this.#prefixesByLength) {
      if (length <= name.length) yield* names.get(name.slice(0, length)) ?? [];
    }
  }
}
