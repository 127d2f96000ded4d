import { create } from "@bufbuild/protobuf";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { WatchRequestSchema } from "../../protocol/generated/etcd_pb.js";
import { outcome, span, sweepAll, text } from "../../state/state.fixture.js";
import { State } from "../../state/state.js";
import { Watches } from "./watches.js";

export const PROGRESS_INTERVAL_MS = 5000;

/** A state and its watches, driven as a member drives them. */
export class Bench {
  time = new VirtualTime();
  state = new State();
  #turns = [];

  constructor() {
    const clock = new SimulatedClock(this.time);
    // Turns are run by hand, so that a test can act between any two.
    clock.soon = (callback) => this.#turns.push(callback);
    this.watches = new Watches({ clock, state: () => this.state, progressIntervalMs: PROGRESS_INTERVAL_MS });
  }

  /** One batch, swept at the earliest moment. */
  apply(...operations) {
    for (const each of operations) outcome(() => this.state.apply(1, each));
    sweepAll(this.state);
    this.watches.notify();
  }

  turn() {
    this.#turns.shift()?.();
  }

  /** Runs turns until there is no work left, and returns how many it took. */
  settle() {
    let count = 0;
    for (; this.#turns.length > 0; count++) {
      if (count > 10_000) throw new Error("the watches never come to rest");
      this.turn();
    }
    return count;
  }

  async advance(durationMs) {
    await this.time.advance(durationMs);
    this.settle();
  }

  open() {
    return new Reader(this);
  }
}

class Reader {
  responses = [];
  /** How many more responses it takes before it stalls. */
  room = Infinity;

  constructor(bench) {
    this.bench = bench;
    this.stream = bench.watches.open({
      send: (response) => {
        if (this.room <= 0) throw new Error("a stalled reader was sent a response");
        this.responses.push(response);
        return --this.room > 0;
      },
    });
  }

  request(kind, value = {}) {
    this.stream.request(create(WatchRequestSchema, { requestUnion: { case: `${kind}Request`, value } }));
    return this;
  }

  watch(key, end, more = {}) {
    return this.request("create", { ...span(key, end), ...more });
  }

  /** Takes what is owed now, and then nothing until `resume`. */
  stall() {
    this.bench.settle();
    this.room = 1;
    this.request("progress").read();
    return this;
  }

  resume(room = Infinity) {
    this.room = room;
    this.stream.resume();
    return this;
  }

  /** What has arrived since the last read, in words. */
  read() {
    this.bench.settle();
    return this.responses.splice(0).map(describe);
  }
}

function describe({ watchId, header, created, canceled, cancelReason, compactRevision, events }) {
  const start = `${watchId} at ${header.revision}:`;
  if (cancelReason) return `${start} refused, ${cancelReason}`;
  if (compactRevision) return `${start} compacted to ${compactRevision}`;
  if (created || canceled) return `${start} ${created ? "created" : "cancelled"}`;
  const words = events.map(({ type, kv, prevKv }) => {
    const previous = prevKv ? ` was ${text(prevKv.value)}` : "";
    return `${type ? "delete" : "put"} ${text(kv.key)}@${kv.modRevision}${previous}`;
  });
  return `${start} ${words.join(", ") || "progress"}`;
}
