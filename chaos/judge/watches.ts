import { type Change, checkWatch } from "../../sim/check/history.js";
import { WATCHED } from "../client/protocol.js";
import type { Journal } from "../journal.js";

interface Follower {
  fromRevision: bigint;
  /** From `fromRevision` on. The first `judged` of them have been. */
  events: Change[];
  judged: number;
}

/** Holds each client's watch against the witness's, and keeps only what one of them has yet to see. */
export class WatchJudge {
  readonly #followers = new Map<string, Follower>();
  #changes: Change[] = [];

  constructor(private readonly journal: Journal) {}

  begin(client: string, fromRevision: bigint): void {
    this.judge();
    this.#followers.set(client, { fromRevision, events: [], judged: 0 });
  }

  witnessed(change: Change): void {
    this.#changes.push(change);
  }

  saw(client: string, change: Change): void {
    this.#followers.get(client)?.events.push(change);
  }

  /** The clients whose watches have not been judged up to this revision. */
  behind(revision: bigint): string[] {
    return [...this.#followers].filter(([, each]) => each.fromRevision < revision).map(([client]) => client);
  }

  judge(): void {
    // The witness may be in the middle of its last revision.
    const wholeBefore = this.#changes.at(-1)?.revision ?? 0n;
    for (const [client, follower] of this.#followers) {
      const ahead = follower.events.findIndex(({ revision }) => revision >= wholeBefore);
      const events = ahead < 0 ? follower.events : follower.events.slice(0, ahead);
      const last = events.at(-1);
      if (last === undefined) continue;
      const breach = checkWatch({ client, prefix: WATCHED, ...follower, events }, this.#changes);
      this.journal.report("watches", breach);
      this.journal.counts.watchEvents += events.length - follower.judged;
      // The last revision is judged again with what follows, or a lost end of it would go unseen.
      const kept = breach ? [] : events.filter(({ revision }) => revision === last.revision);
      follower.events = [...kept, ...follower.events.slice(events.length)];
      follower.judged = kept.length;
      follower.fromRevision = breach ? last.revision + 1n : last.revision;
    }
    const needed = [...this.#followers.values()].reduce(
      (least, { fromRevision }) => (fromRevision < least ? fromRevision : least),
      wholeBefore,
    );
    this.#changes = this.#changes.filter(({ revision }) => revision >= needed);
  }
}
