import { mark } from "../../../base/coverage.js";
import { CompactedError } from "../../errors.js";
import { Scope, type Signal } from "../../signals.js";

/** A watch cannot go on, because the store no longer has the history that it was following. */
export class HistoryLostError extends CompactedError {
  constructor(
    revision: bigint,
    /** A clause. */ readonly why: string,
  ) {
    super(revision);
    this.message = `the history before revision ${revision} is lost, because ${why}; list the keys again and go on from there`;
  }
}

/**
 * Says whether what was learnt of the store still holds. Take a signal before learning, and it aborts when that
 * is in question. Each aborts with those above it, and its reason is a clause that says why.
 */
export class Continuity {
  #store = new Scope();
  #history = new Scope();
  #process = new Scope();

  /** Until the endpoints answer as another cluster, or as a copy. */
  get sameStore(): Signal {
    return this.#store;
  }

  /** Until the store is known to have gone back in time. */
  get sameHistory(): Signal {
    return this.#history;
  }

  /** Until the client moves to a server that may have been restored since, for all that it can tell. */
  get sameProcess(): Signal {
    return this.#process;
  }

  storeReplaced(why: string): void {
    mark("client: the store was replaced");
    const ended = this.#store;
    this.#store = new Scope();
    ended.abort(why);
    this.historyLost(why);
  }

  historyLost(why: string): void {
    mark("client: the store's history was lost");
    const ended = this.#history;
    this.#history = new Scope();
    ended.abort(why);
    this.processChanged();
  }

  processChanged(): void {
    const ended = this.#process;
    this.#process = new Scope();
    ended.abort();
  }
}
