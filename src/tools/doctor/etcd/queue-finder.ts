import { leaseSuffix, looksLikeContenderKey, queuePrefix, splitKey } from "../../../protocol/lock-keys.js";
import type { Key, Queue, QueueKey } from "../facts.js";

export const QUEUE_KEYS_MAX = 10;
/** Of each kind: sound queues, queues with a key that has no lease, and such keys with no queue. */
export const QUEUES_MAX = 100;

/** etcd and Tenure draw lease ids of 63 bits, so nearly all are this long. */
const DRAWN_LEASE = /^[1-7][0-9a-f]{15}$|^[1-9a-f][0-9a-f]{12,14}$/;

interface OpenQueue {
  readonly name: Key;
  readonly candidates: QueueKey[];
  readonly leaseless: QueueKey[];
  candidateCount: number;
  leaselessCount: number;
  suspect: boolean;
}

/** Finds the elections and locks in one pass over the keys, given in order, and holds only a few of each. */
export class QueueFinder {
  /** Each name is a prefix of the next. The keys under a name are adjacent, so one that is left is complete. */
  readonly #open: OpenQueue[] = [];
  readonly #found: Record<"sound" | "blocked" | "suspect", Queue[]> = { sound: [], blocked: [], suspect: [] };
  #omitted = 0;

  add(entry: QueueKey): void {
    const { key, lease } = entry;
    this.#closeOutside(key);
    const { name = "", suffix = "" } = splitKey(key) ?? {};
    if (name === "") return;
    if (lease !== 0n && suffix !== leaseSuffix(lease)) return;

    let queue = this.#open.at(-1);
    if (queue?.name !== name) {
      queue = { name, candidates: [], leaseless: [], candidateCount: 0, leaselessCount: 0, suspect: false };
      this.#open.push(queue);
    }
    if (lease === 0n) {
      queue.leaselessCount++;
      queue.suspect ||= DRAWN_LEASE.test(suffix);
    } else queue.candidateCount++;
    keepOldest(lease === 0n ? queue.leaseless : queue.candidates, entry);
  }

  finish(): { list: Queue[]; omitted: number } {
    this.#closeOutside("");
    const list = Object.values(this.#found).flat();
    return { list: list.sort((a, b) => (a.name < b.name ? -1 : 1)), omitted: this.#omitted };
  }

  #closeOutside(key: Key): void {
    for (
      let top = this.#open.at(-1);
      top && !key.startsWith(queuePrefix(top.name));
      top = this.#open.at(-1)
    ) {
      this.#open.pop();
      const { suspect, ...queue } = top;
      if (queue.candidateCount === 0 && !suspect) continue;
      const kind = queue.candidateCount === 0 ? "suspect" : queue.leaselessCount > 0 ? "blocked" : "sound";
      if (this.#found[kind].length < QUEUES_MAX) this.#found[kind].push(queue);
      else if (kind !== "suspect") this.#omitted++;
    }
  }
}

/** Those shaped like a candidate's come first, so that ordinary data cannot crowd one out. */
function keepOldest(keys: QueueKey[], entry: QueueKey): void {
  const rank = ({ key }: QueueKey): number => Number(!looksLikeContenderKey(key));
  const precedes = (other: QueueKey): boolean =>
    (rank(other) - rank(entry) || Number(other.createRevision - entry.createRevision)) <= 0;
  keys.splice(keys.findLastIndex(precedes) + 1, 0, entry);
  if (keys.length > QUEUE_KEYS_MAX) keys.pop();
}
