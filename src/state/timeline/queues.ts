import { BTree } from "../../base/btree.js";
import { contendedName, leaseSuffix } from "../../protocol/lock-keys.js";
import type { Entry } from "../entry.js";
import { ascending, type Text } from "../text.js";
import { type Claim, NAME_MAX_BYTES } from "./tenure.js";

/** The object, its name and lease as text, and its places in the indexes, on 64-bit V8. */
export const CONTENDER_BYTES = 256;

/** A key `<name>/<lease id in hex>` that is on that lease. Its token is its create revision. */
export interface Contender extends Claim {
  readonly name: Text;
}

type Place = Pick<Contender, "name" | "token" | "owner">;

/** Keys that one transaction made are in key order. */
function byNameThenAge(a: Place, b: Place): number {
  return ascending(a.name, b.name) || a.token - b.token || ascending(a.owner, b.owner);
}

function contenderOf({ key, value, lease, createRevision }: Entry): Contender | undefined {
  const name = contendedName(key, lease);
  if (name === undefined || name.length > NAME_MAX_BYTES) return undefined;
  return { name, owner: leaseSuffix(lease), value, token: createRevision };
}

/** The contenders on etcd's API, in order. It follows from the keys, so no snapshot holds it. */
export class Queues {
  readonly #ordered = new BTree<Place, Contender>(undefined, byNameThenAge);
  readonly #byKey = new Map<Text, Contender>();
  readonly #lengths = new Map<Text, number>();

  get bytes(): number {
    return this.#byKey.size * CONTENDER_BYTES;
  }

  /** Takes in a change to any key. Returns the name whose queue it changed, if any. */
  update(change: Entry): Text | undefined {
    const before = change.version === 1 || this.#byKey.size === 0 ? undefined : this.#byKey.get(change.key);
    if (before) {
      this.#byKey.delete(change.key);
      this.#ordered.delete(before);
      this.#count(before.name, -1);
    }
    const after = contenderOf(change);
    if (after) {
      this.#byKey.set(change.key, after);
      this.#ordered.set(after, after);
      this.#count(after.name, 1);
    }
    return (after ?? before)?.name;
  }

  names(): Iterable<Text> {
    return this.#lengths.keys();
  }

  /** The holder counts too. */
  lengthOf(name: Text): number {
    return this.#lengths.get(name) ?? 0;
  }

  /** The contender that comes next after this place, or else the first. */
  next(name: Text, { token, owner }: Omit<Place, "name"> = { token: -1, owner: "" }): Contender | undefined {
    const found = this.#ordered.nextHigherPair({ name, token, owner })?.[1];
    return found?.name === name ? found : undefined;
  }

  /** Safe from later changes. */
  freeze(): Iterable<Contender> {
    const frozen = this.#ordered.clone();
    return { [Symbol.iterator]: () => frozen.values() };
  }

  #count(name: Text, step: number): void {
    const length = this.lengthOf(name) + step;
    if (length === 0) this.#lengths.delete(name);
    else this.#lengths.set(name, length);
  }
}
