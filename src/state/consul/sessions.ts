import { present } from "../../base/assert.js";
import { mark } from "../../base/coverage.js";
import type { Session, Verdicts } from "../../protocol/generated/consul_pb.js";
import type { Outcome } from "./outcome.js";
import { hasTtl, silenceOf, type Tables } from "./tables.js";

/** From this level on, a session with no TTL has no timer of any kind. */
export const FEATURE_LEVEL_UNTIMED = 2;
/** It decides what an entry does, so it must never change. */
const LOCK_DELAY_MAX_MS = 60_000;

/** What the log entry at `logIndex` does to sessions and their timers. */
export class SessionChanges {
  constructor(
    private readonly tables: Tables,
    private readonly logIndex: number,
    private readonly outcome: Outcome,
  ) {}

  create(given: Session): void {
    const { tables, outcome } = this;
    if (tables.sessions.get(given.id) || tables.timers.get(given.id)) return;
    const session = { ...given, createIndex: BigInt(tables.index + 1) };
    tables.addSession(session);
    outcome.sessions.push(session.id);
    outcome.session = session;
    if (session.member) this.#start(silenceOf(session.member), session.lifetimeMs);
    else if (hasTtl(session)) this.#start(session.id, session.lifetimeMs);
  }

  renew(id: string): void {
    const session = this.tables.sessions.get(id);
    this.outcome.session = session;
    if (session && hasTtl(session)) this.#start(id, session.lifetimeMs);
  }

  end(id: string): void {
    const { tables, outcome } = this;
    const session = tables.sessions.get(id);
    if (session === undefined) return;
    tables.deleteSession(session);
    outcome.sessions.push(id);

    const index = tables.index + 1;
    const delayMs = Math.min(Math.ceil(Number(session.lockDelayNs) / 1e6), LOCK_DELAY_MAX_MS);
    const held = tables.ownedBy(id);
    for (const key of held) {
      const pair = present(tables.pairs.get(key), "a session's key exists");
      if (session.deletesKeys) tables.deletePair(pair, index);
      else tables.setPair({ ...pair, session: "", modifyIndex: index });
      if (delayMs > 0) tables.addDelay(key, id);
      outcome.keys.push(key);
    }
    if (delayMs > 0 && held.length > 0) this.#start(id, delayMs);
    else this.#stop(id);

    const silence = silenceOf(session.member);
    if (session.member && tables.byOwner.under(`${silence}/`).next().done) this.#stop(silence);
  }

  judge({ verdicts, heard }: Verdicts): void {
    const { timers } = this.tables;
    for (const id of heard) {
      const timer = timers.get(id);
      if (timer) this.#start(id, timer.durationMs);
    }
    for (const { timer: id, startedAt, remainingMs } of verdicts) {
      const timer = timers.get(id);
      if (timer?.startedAt !== Number(startedAt)) mark("consul: a verdict was void");
      else if (remainingMs === 0) this.#runOut(id);
      else {
        timers.set(id, { ...timer, remainingMs });
        this.outcome.timers.push(id);
      }
    }
  }

  #runOut(id: string): void {
    const { tables } = this;
    if (tables.sessions.get(id)) {
      this.end(id);
      return;
    }
    // It is either a lock delay, which owns keys, or a silence, which owns sessions.
    // Only a leader of feature level 1 ends a silence, and its log must still give the same state.
    for (const each of tables.ownedBy(id)) {
      if (tables.delays.get(each) === id) tables.deleteDelay(each, id);
      else this.end(each);
    }
    this.#stop(id);
  }

  #start(id: string, durationMs: number): void {
    this.tables.timers.set(id, { id, durationMs, startedAt: this.logIndex, remainingMs: 0 });
    this.outcome.timers.push(id);
  }

  #stop(id: string): void {
    this.tables.timers.delete(id);
    this.outcome.timers.push(id);
  }
}
