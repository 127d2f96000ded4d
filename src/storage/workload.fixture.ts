// A seeded stand-in for a member, and a model of what its storage may hold after a crash.
import { isDeepStrictEqual } from "node:util";
import { sleep } from "../base/clock.js";
import { SEAL_DELAY_MS } from "./sealer.js";
import { bytesOf, CONFIGURATION, entriesOf, Machine } from "./storage.fixture.js";

export class Violation extends Error {}

/** A value that is acknowledged, and the one that may have replaced it. */
class Register {
  constructor(value) {
    this.settle(value);
  }

  settle(value) {
    this.value = value;
    this.allowed = [value];
  }

  async change(value, promise) {
    this.allowed.push(value);
    await promise;
    this.settle(value);
  }
}

const termAt = ({ start, entries }, index) =>
  index === start.index ? start.term : entries[index - start.index - 1]?.term;
const lastOf = ({ start, entries }) => entries.at(-1) ?? start;
const holds = (log, { index, term }) => termAt(log, index) === term;
const after = (log, position) =>
  holds(log, position) ? log.entries.filter((entry) => entry.index > position.index) : [];
const chunksOf = ({ index, term }) =>
  Array.from({ length: index % 3 }, (_, at) => bytesOf(`${index}@${term}#${at}`.repeat(40)));

const START = { index: 0, term: 0 };

export class Workload {
  identity = new Register(undefined);
  vote = new Register({ term: 0, votedFor: 0n });
  /** The whole log since its last restart, with nothing compacted. */
  log = new Register({ start: START, entries: [] });
  /** The highest acknowledged snapshot, and those whose commit has begun. */
  snapshot = START;
  committing = [];
  commitIndex = 0;
  /** Every leader has a term of its own, so that a position names one entry. */
  term = 0;
  /** The write that has not been acknowledged. */
  inFlight;

  constructor(seed) {
    this.machine = new Machine(seed, [1, 700, 3000][seed % 3]);
    this.machine.disk.latencyMs = seed % 2 === 0 ? 0 : 2;
    this.machine.disk.syncLatencyMs = seed % 2 === 0 ? 0 : 6;
    this.dice = this.machine.dice.fork();
  }

  /** Runs a process that recovers, is checked, takes the steps and closes. False if it was cut short. */
  async run(steps, operationsMax = Number.POSITIVE_INFINITY) {
    const { disk, time } = this.machine;
    const end = disk.operations + operationsMax;
    let outcome: { error?: unknown } | undefined;
    this.#live(steps).then(
      () => (outcome = {}),
      (error) => (outcome = { error }),
    );
    await time.until(() => outcome !== undefined || disk.operations >= end);
    if (outcome?.error) throw outcome.error;
    return outcome !== undefined;
  }

  async #live(steps) {
    this.#check(await this.machine.boot());
    const { storage, clock } = this.machine;
    const snapshots = [];
    const inBackground = (promise) => {
      promise.catch(() => {});
      snapshots.push(promise);
    };
    const identity = bytesOf(`identity ${++this.term}`);
    if (steps > 0) await this.identity.change(identity, storage.saveIdentity(identity));
    for (let step = 0; step < steps; step++) {
      const action = this.dice.pick(["append", "append", "append", "overwrite", "own", "leader's", "idle"]);
      if (action === "idle") await sleep(clock, this.dice.between(0, 1.5 * SEAL_DELAY_MS));
      else if (action === "own") inBackground(this.#ownSnapshot());
      else if (action === "leader's") await this.#leadersSnapshot();
      else await this.#append(action === "overwrite");
    }
    await Promise.all(snapshots);
    await storage.close();
  }

  async #append(overwrite, { commit = true } = {}) {
    const log = this.log.value;
    const last = lastOf(log);
    const kept = overwrite ? this.dice.integer(this.commitIndex, last.index) : last.index;
    const sameTerm = !overwrite && last.term > 0 && last.term === this.term;
    if (!sameTerm) this.term++;
    const count = this.dice.integer(overwrite ? 1 : 0, 4);
    const entries = entriesOf(kept + 1, kept + count, this.term, this.dice.pick([0, 50, 600]));
    const next = { start: log.start, entries: [...log.entries.slice(0, kept - log.start.index), ...entries] };
    const commitIndex = commit ? this.dice.integer(this.commitIndex, kept + count) : this.commitIndex;
    await this.#write({ entries, commitIndex }, next);
  }

  async #write(write, log) {
    const vote =
      this.term > this.vote.value.term ? { term: this.term, votedFor: BigInt(this.term % 3) } : undefined;
    this.inFlight = { commitIndex: write.commitIndex, vote };
    const written = this.machine.storage.write({ ...write, vote });
    await Promise.all([this.log.change(log, written), vote && this.vote.change(vote, written)]);
    this.commitIndex = Math.max(this.commitIndex, write.commitIndex);
    this.inFlight = undefined;
  }

  async #ownSnapshot() {
    if (this.commitIndex === 0) return;
    await this.#snapshot({ index: this.commitIndex, term: termAt(this.log.value, this.commitIndex) });
  }

  /** Ahead of the log or in conflict with it. Writes for the old log go on until the restart. */
  async #leadersSnapshot() {
    const index = this.dice.integer(this.commitIndex + 1, lastOf(this.log.value).index + 3);
    const position = { index, term: ++this.term };
    this.term++;
    const meanwhile = async () => {
      while (this.dice.chance(0.6)) await this.#append(this.dice.chance(0.3), { commit: false });
    };
    await Promise.all([this.#snapshot(position, { mayAbort: false }), meanwhile()]);
    await meanwhile();
    const entries = entriesOf(index + 1, index + this.dice.integer(0, 2), ++this.term);
    await this.#write({ restartAfter: position, entries, commitIndex: index }, { start: position, entries });
  }

  async #snapshot(position, { mayAbort = true } = {}) {
    const writer = await this.machine.storage.beginSnapshot({ ...position, configuration: CONFIGURATION });
    for (const chunk of chunksOf(position)) await writer.write(chunk);
    if (mayAbort && this.dice.chance(0.2)) return writer.abort();
    this.committing.push(position);
    await writer.commit();
    if (position.index > this.snapshot.index) this.snapshot = position;
  }

  /** What a recovery returns counts as acknowledged from then on. */
  #check({ identity, vote, snapshot, chunks, entries, commitIndex }) {
    const base = snapshot === undefined ? START : { index: snapshot.index, term: snapshot.term };
    const snapshots = [this.snapshot, ...this.committing.filter(({ index }) => index > this.snapshot.index)];
    const logs = this.log.allowed.map((log) => after(log, base));
    expectOneOf("identity", identity, this.identity.allowed);
    expectOneOf("vote", vote, this.vote.allowed);
    expectOneOf("snapshot", base, snapshots);
    expectOneOf("snapshot's content", chunks, [chunksOf(base)]);
    expectOneOf("log", entries, logs);
    const landed = !isDeepStrictEqual(entries, logs[0]);
    if (landed && this.inFlight.vote) expectOneOf("vote that goes with the log", vote, [this.inFlight.vote]);
    const inFlightCounts = this.inFlight && isDeepStrictEqual(entries, logs.at(-1));
    const committed = Math.max(base.index, this.commitIndex, inFlightCounts ? this.inFlight.commitIndex : 0);
    if (commitIndex < base.index || commitIndex > Math.min(committed, base.index + entries.length)) {
      throw new Violation(`commit index ${commitIndex} is not from ${base.index} to ${committed}`);
    }
    this.identity.settle(identity);
    this.vote.settle(vote);
    this.log.settle({ start: base, entries });
    this.snapshot = base;
    this.committing = [];
    this.commitIndex = Math.max(this.commitIndex, commitIndex);
    this.inFlight = undefined;
  }
}

function expectOneOf(what, found, allowed) {
  if (allowed.some((value) => isDeepStrictEqual(value, found))) return;
  const show = (value) =>
    JSON.stringify(value, (_, part) =>
      typeof part === "bigint" ? `${part}` : part instanceof Uint8Array ? `${part.length} bytes` : part,
    );
  throw new Violation(`recovered the ${what} ${show(found)}, which is none of ${show(allowed)}`);
}
