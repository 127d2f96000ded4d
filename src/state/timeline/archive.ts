import { present } from "../../base/assert.js";
import { BTree } from "../../base/btree.js";
import { ascending, type Text } from "../text.js";
import type { Tenure } from "./tenure.js";

// These decide what an entry does, so they must never change.
export const ENDED_PER_NAME_MAX = 100;
export const ENDED_MAX = 10_000;

/** Names that differ only in words with a digit, as those of a lock for each job do, share one allowance. */
function familyOf(name: Text): Text {
  return name.replace(/[0-9A-Za-z]+/g, (word) => (/[0-9]/.test(word) ? "0" : word));
}

interface Family {
  readonly tenures: BTree<number, Tenure>;
  /** The sequence of its first. */
  oldest: number;
}

function largestThenOldest(a: Family, b: Family): number {
  return b.tenures.size - a.tenures.size || a.oldest - b.oldest;
}

/**
 * Decides which ended tenures are kept. When it is full, the family of names that has the most gives up its
 * oldest. So the busy cannot push out the quiet, and what is kept of a name has no gaps.
 */
export class Archive {
  readonly #byName = new Map<Text, Tenure[]>();
  readonly #families = new Map<Text, Family>();
  readonly #ranking = new BTree<Family, undefined>(undefined, largestThenOldest);
  #size = 0;

  /** Oldest first. */
  of(name: Text): readonly Tenure[] {
    return this.#byName.get(name) ?? [];
  }

  /** Takes them in order of sequence. Returns the one that had to make room, if any. */
  add(tenure: Tenure): Tenure | undefined {
    const { name } = tenure;
    const namesakes = this.#byName.get(name) ?? [];
    if (namesakes.push(tenure) === 1) this.#byName.set(name, namesakes);
    this.#size++;
    this.#changeFamily(name, (tenures) => tenures.set(tenure.sequence, tenure));
    if (namesakes.length > ENDED_PER_NAME_MAX) return this.#dropOldestOf(name);
    if (this.#size <= ENDED_MAX) return undefined;
    const { tenures, oldest } = present(this.#ranking.minKey(), "a full archive has a family");
    return this.#dropOldestOf(present(tenures.get(oldest), "a family has its oldest").name);
  }

  #dropOldestOf(name: Text): Tenure {
    const namesakes = this.#byName.get(name);
    const dropped = present(namesakes?.shift(), "a name in the archive has a tenure");
    if (namesakes?.length === 0) this.#byName.delete(name);
    this.#size--;
    this.#changeFamily(name, (tenures) => tenures.delete(dropped.sequence));
    return dropped;
  }

  /** A family's rank depends on its content, so it leaves the ranking while that changes. */
  #changeFamily(name: Text, change: (tenures: Family["tenures"]) => void): void {
    const id = familyOf(name);
    const known = this.#families.get(id);
    if (known) this.#ranking.delete(known);
    const family = known ?? { tenures: new BTree<number, Tenure>(undefined, ascending), oldest: 0 };
    change(family.tenures);
    const oldest = family.tenures.minKey();
    if (oldest === undefined) this.#families.delete(id);
    else {
      family.oldest = oldest;
      this.#families.set(id, family);
      this.#ranking.set(family, undefined);
    }
  }
}
