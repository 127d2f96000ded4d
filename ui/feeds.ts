import { type Query, withQuery } from "./address.js";
import { type Failure, get } from "./session.js";
import type { Views } from "./wire.js";

const PERIOD_MS = 1000;

/** The latest that one route has said. */
export interface Feed<T> {
  /** Kept while the member cannot be reached, as the last that is known. Dropped if the member refuses. */
  data?: T | undefined;
  failure?: Failure | undefined;
  /** By the wall clock, which unlike the other goes on while a laptop sleeps. */
  receivedMs: number;
}

/** Keeps fresh whatever the latest drawing of the page has read, with one request at a time for each. */
export class Feeds {
  readonly #feeds = new Map<string, Feed<unknown>>();
  readonly #read = new Set<string>();

  constructor(private readonly changed: () => void) {}

  read<View extends keyof Views>(view: View, query?: Query): Feed<Views[View]> {
    const path = withQuery(view, query);
    this.#read.add(path);
    let feed = this.#feeds.get(path);
    if (feed === undefined) {
      feed = { receivedMs: Date.now() };
      this.#feeds.set(path, feed);
      void this.#follow(path, feed);
    }
    // The path begins with the view, which decides the type.
    return feed as Feed<Views[View]>;
  }

  /** Ends the feeds that have not been read since the last sweep. */
  sweep(): void {
    for (const path of this.#feeds.keys()) if (!this.#read.has(path)) this.#feeds.delete(path);
    this.#read.clear();
  }

  /** Nothing that one user was shown may remain for the next. */
  clear(): void {
    this.#feeds.clear();
  }

  async #follow(path: string, feed: Feed<unknown>): Promise<void> {
    for (let first = true; this.#feeds.get(path) === feed; first = false) {
      // A hidden tab shows only the verdict, in its title.
      if (first || !document.hidden || path === "overview") {
        const result = await get(path);
        if ("data" in result) Object.assign(feed, result, { failure: undefined, receivedMs: Date.now() });
        else Object.assign(feed, result, isSilence(result.failure) ? {} : { data: undefined });
        this.changed();
      }
      await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
    }
  }
}

/** A proxy answers 502 or 504 for a member that it cannot reach. */
function isSilence({ status }: Failure): boolean {
  return [0, 502, 504].includes(status);
}
