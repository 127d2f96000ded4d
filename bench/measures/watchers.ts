// How fast one write reaches many watchers. The client only looks for the value in each response, so that
// decoding them is not what is measured.
import { randomBytes } from "node:crypto";
import type { ServerProcess } from "../../harness/servers.js";
import { deferred } from "../../src/base/deferred.js";
import type { Link } from "../../src/client/engines/etcd/link.js";
import { PUT, WATCH } from "../../src/client/engines/etcd/methods.js";
import { BOTH, check, type Measure, ratioAtLeast, VALUE_BYTES } from "../measure.js";
import { type Pace, paceFigures, paceOf } from "../pace.js";
import { leaderOf, linkTo } from "../probe.js";

const KEY = Buffer.from("watched");
const CONNECTIONS = 10;
const FULL = { watchers: 1000, writes: 200 };
const QUICK = { watchers: 20, writes: 5 };
const ROUND_LIMIT_MS = 120_000;

export const WATCHERS: Measure = {
  name: "watchers",
  programs: BOTH,
  members: 1,
  rounds: 5,
  fresh: false,
  figures: paceFigures("writes seen by 1,000 watchers, 1 member", ratioAtLeast(1)),
  async round(cluster, quick) {
    const { watchers, writes } = quick ? QUICK : FULL;
    const audience = new Audience(await leaderOf(cluster));
    try {
      await audience.seat(watchers);
      return await paceOf(cluster.members, () => audience.perform(writes));
    } finally {
      audience.leave();
    }
  },
};

/** Watchers of one key. Those of a connection share a stream, as in etcd's own client. */
export class Audience {
  readonly #links: Link[];
  readonly #limit = AbortSignal.timeout(ROUND_LIMIT_MS);
  #watchers = 0;
  /** What each watcher is to be sent next, and how many on each connection have yet to get it. */
  #awaited = { bytes: Buffer.alloc(0), left: [0], all: deferred() };
  #fault: string | undefined;

  constructor(member: ServerProcess) {
    this.#links = Array.from({ length: CONNECTIONS }, () => linkTo(member));
    this.#limit.addEventListener("abort", () => this.#fail(`the round took over ${ROUND_LIMIT_MS} ms`));
  }

  async seat(watchers: number): Promise<void> {
    this.#watchers = watchers;
    const created = this.#await(Buffer.alloc(0));
    const request = WATCH.encode({ requestUnion: { case: "createRequest", value: { key: KEY } } });
    for (const [index, { connection }] of this.#links.entries()) {
      const stream = connection.stream(WATCH.path, {
        message: (bytes) => this.#receive(index, bytes),
        end: (error) => this.#fail(`a watch ended: ${error?.message}`),
      });
      for (let count = 0; count < watchers / CONNECTIONS; count++) stream.send(request);
    }
    await created;
  }

  /** Each write is sent once all have seen the last. */
  async perform(writes: number): Promise<Pace> {
    const latenciesMs: number[] = [];
    const beganMs = performance.now();
    while (latenciesMs.length < writes) {
      const value = randomBytes(VALUE_BYTES);
      const sentMs = performance.now();
      const put = this.#links[0]?.call(PUT, PUT.encode({ key: KEY, value }), this.#limit);
      await Promise.all([this.#await(value), put]);
      latenciesMs.push(performance.now() - sentMs);
    }
    return { perSecond: (1000 * writes) / (performance.now() - beganMs), latenciesMs };
  }

  leave(): void {
    for (const link of this.#links) link.close();
  }

  async #await(bytes: Buffer<ArrayBuffer>): Promise<void> {
    const left = this.#links.map(() => this.#watchers / CONNECTIONS);
    this.#awaited = { bytes, left, all: deferred() };
    if (!this.#fault) await this.#awaited.all.promise;
    check(!this.#fault, this.#fault ?? "");
  }

  #receive(index: number, response: Uint8Array): void {
    const { bytes, left, all } = this.#awaited;
    const waiting = left[index] ?? 0;
    if (waiting === 0 || !Buffer.prototype.includes.call(response, bytes)) {
      this.#fail("a watcher was sent something other than the last write");
      return;
    }
    left[index] = waiting - 1;
    if (waiting === 1 && left.every((count) => count === 0)) all.resolve();
  }

  #fail(fault: string): void {
    this.#fault ??= fault;
    this.#awaited.all.resolve();
  }
}
