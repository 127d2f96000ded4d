// The run's own client, which no fault touches. Its watch stands for what the store did. That is itself
// checked, against every write that a client was told of.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { outcomeOf } from "../sim/check/register-call.js";
import { type Client, connect } from "../src/client/index.js";
import { BALLAST, epochOfKey, HEIRLOOM, MARK, prefixOfEpoch, REGISTERS, WATCHED } from "./client/protocol.js";
import type { Journal } from "./journal.js";
import type { Judge } from "./judge/judge.js";
import type { Seat } from "./member.js";
import { retry } from "./time.js";

/** 256 KiB a second fill a log segment, and so cause a snapshot, about every two minutes. */
const BALLAST_BYTES = 64 * 1024;
const BALLAST_SPACING_MS = 250;
const BALLAST_KEYS = 16;

export class Witness {
  private constructor(
    private readonly client: Client,
    private readonly journal: Journal,
    private readonly judge: Judge,
    /** Where every watch starts. */
    readonly fromRevision: bigint,
  ) {}

  static async connect(seats: readonly Seat[], journal: Journal, judge: Judge): Promise<Witness> {
    const { patienceMs } = journal.options;
    const client = await retry("a connection", patienceMs, () => connect(seats.map(({ own }) => own.url)));
    const { revision } = await retry("a write", patienceMs, () => client.kv.put(HEIRLOOM, "as it was"));
    return new Witness(client, journal, judge, revision + 1n);
  }

  async watch(): Promise<void> {
    const events = this.client.kv.watch(WATCHED, { prefix: true, fromRevision: this.fromRevision });
    for await (const { key, value, revision } of events) this.judge.witnessed({ key, value, revision });
  }

  async writeBallast(signal: AbortSignal): Promise<void> {
    for (let count = 0; !signal.aborted; count++) {
      const put = this.client.kv.put(`${BALLAST}${count % BALLAST_KEYS}`, randomBytes(BALLAST_BYTES));
      await Promise.all([put.catch(outcomeOf), sleep(BALLAST_SPACING_MS)]);
    }
  }

  /** Waits for every watch to catch up, judges all that is complete, and deletes its keys. */
  async settle(): Promise<void> {
    const { journal, judge } = this;
    const { kv } = this.client;
    const insist = <T>(what: string, attempt: () => Promise<T> | T | false) =>
      retry(what, journal.options.patienceMs, attempt);

    const beforeEpoch = judge.registers.openEpoch;
    const invokedAt = journal.nowMs;
    const listing = await insist("a read", () => kv.list(REGISTERS));
    const returnedAt = journal.nowMs;
    const mark = () => insist("a write", () => kv.put(MARK, ""));
    const { revision } = await mark();
    // A revision is known to be whole once the next has begun.
    await mark();
    await insist("the witness's watch", () => judge.witnessedRevision > revision);
    judge.registers.judge({ beforeEpoch, listing, invokedAt, returnedAt });
    await insist("the watches to catch up", () => {
      judge.watches.judge();
      const behind = judge.watches.behind(revision);
      if (behind.length > 0) throw new Error(`${behind.join(", ")} did not see revision ${revision}`);
      return true;
    });
    for (const epoch of new Set(listing.entries.map(({ key }) => epochOfKey(key)))) {
      if (epoch < beforeEpoch)
        await insist("a delete", () => kv.delete(prefixOfEpoch(epoch), { prefix: true }));
    }
  }
}
