import { randomBytes, randomUUID } from "node:crypto";
import type { ServerProcess } from "../harness/servers.js";
import { until } from "../harness/until.js";
import type { Link } from "../src/client/engines/etcd/link.js";
import { PUT, RANGE } from "../src/client/engines/etcd/methods.js";
import { check, VALUE_BYTES } from "./measure.js";
import { ask, linkTo, under } from "./probe.js";

interface Write {
  readonly key: string;
  readonly sentMs: number;
  readonly acknowledgedMs: number;
}

/**
 * Starts a put of a new key at a steady pace, on each member in turn. It never waits for an earlier one
 * and never retries, so a gap between acknowledgements is the cluster's and not a time-out's.
 */
export class Writer {
  readonly #acknowledged: Write[] = [];
  readonly #prefix = `${randomUUID()}/`;
  readonly #links: Link[];
  readonly #timer: NodeJS.Timeout;

  constructor(members: readonly ServerProcess[], intervalMs: number) {
    const value = randomBytes(VALUE_BYTES);
    let count = 0;
    this.#links = members.map(linkTo);
    this.#timer = setInterval(() => {
      const key = `${this.#prefix}${count}`;
      const sentMs = performance.now();
      this.#links[count++ % members.length]
        ?.call(PUT, PUT.encode({ key: Buffer.from(key), value }), new AbortController().signal)
        .then(() => this.#acknowledged.push({ key, sentMs, acknowledgedMs: performance.now() }))
        // A put that fails shows as a gap.
        .catch(() => {});
    }, intervalMs);
  }

  /** Waits until this many puts, sent from now on, are acknowledged. */
  async progress(count: number): Promise<void> {
    const fromMs = performance.now();
    await until(() => this.#acknowledged.filter(({ sentMs }) => sentMs > fromMs).length >= count, {
      what: "puts to be acknowledged",
    });
  }

  /** The longest wait between two acknowledgements that ended after `fromMs`. */
  longestGapMs(fromMs: number): number {
    let longestMs = 0;
    let previousMs = fromMs;
    for (const { acknowledgedMs } of this.#acknowledged) {
      if (acknowledgedMs > fromMs) longestMs = Math.max(longestMs, acknowledgedMs - previousMs);
      previousMs = acknowledgedMs;
    }
    return longestMs;
  }

  async checkKeptBy(member: ServerProcess): Promise<void> {
    const writes = [...this.#acknowledged];
    const { kvs } = await ask(member, RANGE, { ...under(this.#prefix), keysOnly: true });
    const kept = new Set(kvs.map(({ key }) => Buffer.from(key).toString()));
    const lost = writes.filter(({ key }) => !kept.has(key));
    check(lost.length === 0, `${member.name} lacks ${lost.length} of ${writes.length} acknowledged puts`);
  }

  stop(): void {
    clearInterval(this.#timer);
    for (const link of this.#links) link.close();
  }
}
