// Members of different releases compare these hashes: never change what is fed, or how.
import { toBinary } from "@bufbuild/protobuf";
import { type Session, SessionSchema } from "../../protocol/generated/consul_pb.js";
import type { Digest } from "../digest.js";
import type { Outcome } from "./outcome.js";
import type { Pair, Tables, Timer } from "./tables.js";
import type { Tree } from "./tree.js";

/** What an entry has left in the tables. */
export function feedOutcome(tables: Tables, { keys, sessions, timers }: Outcome, digest: Digest): void {
  feedTotals(tables, digest);
  for (const key of keys) {
    const pair = tables.pairs.get(key);
    if (pair) feedPair(pair, digest);
    else digest.text(key).number(tables.tombstones.get(key) ?? 0);
    digest.text(tables.delays.get(key) ?? "");
  }
  for (const id of sessions) {
    const session = tables.sessions.get(id);
    if (session) feedSession(session, digest);
    else digest.text(id);
  }
  for (const id of timers) {
    const timer = tables.timers.get(id);
    if (timer) feedTimer(timer, digest);
    else digest.text(id);
  }
}

/** All of the tables, and nothing if they were never used. Yields about how many bytes each record cost. */
export function* scrubTables(tables: Tables, digest: Digest): Generator<number> {
  // A walk reads only a tree's leaves. Looking each key up reads the nodes above them too.
  function* walk<Value>(
    tree: Tree<Value>,
    feed: (value: Value, digest: Digest) => unknown,
  ): Generator<number> {
    for (const [key, value] of tree.under()) {
      feed(value, digest.text(key).number(Number(tree.get(key) === value)));
      yield tree.bytesOf(key, value);
    }
  }
  if (tables.index > 1) feedTotals(tables, digest);
  yield* walk(tables.pairs, feedPair);
  yield* walk(tables.tombstones, (index) => digest.number(index));
  yield* walk(tables.sessions, feedSession);
  yield* walk(tables.timers, feedTimer);
  for (const tree of [tables.delays, tables.byOwner, tables.tombstonesByAge])
    yield* walk(tree, (text) => digest.text(text));
}

function feedTotals(tables: Tables, digest: Digest): void {
  const { index, sessionsIndex, forgottenIndex, restoredIndex, bytes } = tables;
  digest.number(index).number(sessionsIndex).number(forgottenIndex).number(restoredIndex).number(bytes);
}

function feedPair(pair: Pair, digest: Digest): void {
  digest.text(pair.key).text(pair.value).bigint(pair.flags).text(pair.session);
  digest.number(pair.lockIndex).number(pair.createIndex).number(pair.modifyIndex);
}

function feedSession(session: Session, digest: Digest): void {
  digest.bytes(toBinary(SessionSchema, session));
}

function feedTimer({ id, durationMs, startedAt, remainingMs }: Timer, digest: Digest): void {
  digest.text(id).number(durationMs).number(startedAt).number(remainingMs);
}
