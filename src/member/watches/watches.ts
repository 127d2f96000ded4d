import type { Clock } from "../../base/clock.js";
import { Rotation } from "../../base/rotation.js";
import type { Auth } from "../../state/auth/auth.js";
import type { State } from "../../state/state.js";
import { Feed } from "./feed.js";
import { Stream, type StreamHost, type WatchSink, type WatchStream } from "./stream.js";

export type { WatchSink, WatchStream };

/** etcd's default. */
const PROGRESS_INTERVAL_MS = 10 * 60_000;

// The work of one turn of the event loop, a few milliseconds each. The unit is a look at one change.
// A revision is never divided, so a turn can overrun by one.
const DISPATCH_BUDGET = 8192;
const SERVE_BUDGET = 32_768;
/** What a step costs even if it finds nothing to send. */
const STEP_COST = 8;
/** Each turn that serves a stream costs its connection a write, so one with so many watches awake gets a run of steps. */
const CROWD_WATCHES = 16;
const RUN_BUDGET = SERVE_BUDGET / 4;

export interface WatchesOptions {
  readonly clock: Clock;
  /** The member's state, which a snapshot may replace. */
  readonly state: () => State;
  /** How often a watch with `progress_notify` and no events hears of the revision. */
  readonly progressIntervalMs?: number;
}

/** Every watch on a member. Streams take turns, and so do the watches of each. */
export class Watches {
  readonly #host: StreamHost;
  readonly #streams = new Set<Stream>();
  readonly #busy = new Rotation<Stream>();
  readonly #state: () => State;
  /** What the open watches were last checked against. */
  #auth: Auth | undefined;
  #turnScheduled = false;
  #closed = false;

  constructor({ clock, state, progressIntervalMs = PROGRESS_INTERVAL_MS }: WatchesOptions) {
    this.#state = state;
    this.#host = {
      clock,
      feed: new Feed(clock, state),
      progressIntervalMs,
      schedule: (stream) => {
        if (stream.busy) this.#busy.add(stream);
        this.#scheduleTurn();
      },
      forget: (stream) => {
        this.#streams.delete(stream);
        this.#busy.delete(stream);
      },
    };
  }

  /** How many watches are open. */
  get count(): number {
    let count = 0;
    for (const stream of this.#streams) count += stream.watchCount;
    return count;
  }

  /** Call after each applied batch, and after replacing the state. It sends nothing itself. */
  notify(): void {
    const { auth } = this.#state();
    if (auth !== this.#auth) for (const stream of this.#streams) stream.review();
    this.#auth = auth;
    this.#host.feed.refresh();
    this.#scheduleTurn();
  }

  open(sink: WatchSink): WatchStream {
    const stream = new Stream(this.#host, sink);
    this.#streams.add(stream);
    if (this.#closed) stream.close();
    return stream;
  }

  /** Closes every stream. Their sinks are not told. */
  close(): void {
    this.#closed = true;
    for (const stream of this.#streams) stream.close();
  }

  #scheduleTurn(): void {
    if (this.#turnScheduled || (this.#busy.size === 0 && !this.#host.feed.behind)) return;
    this.#turnScheduled = true;
    this.#host.clock.soon(() => this.#turn());
  }

  #turn(): void {
    this.#host.feed.refresh();
    this.#host.feed.dispatch(DISPATCH_BUDGET);
    for (let spent = 0; spent < SERVE_BUDGET; spent += STEP_COST) {
      const stream = this.#busy.next();
      if (stream === undefined) break;
      if (stream.busy) spent += serve(stream);
      if (!stream.busy) this.#busy.delete(stream);
    }
    this.#turnScheduled = false;
    this.#scheduleTurn();
  }
}

/** Returns what it cost. */
function serve(stream: Stream): number {
  const budget = stream.awakeCount >= CROWD_WATCHES ? RUN_BUDGET : 0;
  let spent = stream.step();
  while (spent < budget && stream.busy) spent += STEP_COST + stream.step();
  return spent;
}
