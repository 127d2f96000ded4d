// The tables as the records of a snapshot.
import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { type Record, RecordSchema } from "../../protocol/generated/consul_pb.js";
import { toBytes, toText } from "../text.js";
import type { Tables } from "./tables.js";

type Content = NonNullable<MessageInitShape<typeof RecordSchema>["record"]>;

/** Each with about its size, in an order that depends on nothing else. Tables that were never used have none. */
export function* storedRecords(tables: Tables): Generator<[Record, number]> {
  if (tables.index === 1) return;
  const sized = (record: Content, bytes: number): [Record, number] => [
    create(RecordSchema, { record }),
    bytes,
  ];
  const indexes = {
    index: BigInt(tables.index),
    sessionsIndex: BigInt(tables.sessionsIndex),
    forgottenIndex: BigInt(tables.forgottenIndex),
    restoredIndex: BigInt(tables.restoredIndex),
  };
  yield sized({ case: "indexes", value: indexes }, 0);
  for (const [key, pair] of tables.pairs.under()) {
    const value = {
      ...{ key: toBytes(key), value: toBytes(pair.value), flags: pair.flags, session: pair.session },
      lockIndex: BigInt(pair.lockIndex),
      createIndex: BigInt(pair.createIndex),
      modifyIndex: BigInt(pair.modifyIndex),
    };
    yield sized({ case: "pair", value }, tables.pairs.bytesOf(key, pair));
  }
  for (const [key, index] of tables.tombstones.under())
    yield sized({ case: "grave", value: { key: toBytes(key), index: BigInt(index) } }, key.length);
  for (const [id, value] of tables.sessions.under())
    yield sized({ case: "session", value }, tables.sessions.bytesOf(id, value));
  for (const [id, timer] of tables.timers.under())
    yield sized({ case: "timer", value: { ...timer, startedAt: BigInt(timer.startedAt) } }, id.length);
  for (const [key, session] of tables.delays.under())
    yield sized({ case: "delay", value: { key: toBytes(key), session } }, key.length + session.length);
}

/** Takes back one of those. False if it is of an unknown kind, or has an index that no number holds. */
export function restoreRecord(tables: Tables, { record: { case: kind, value } }: Record): boolean {
  let possible = true;
  const count = (stored: bigint): number => {
    possible &&= stored <= Number.MAX_SAFE_INTEGER;
    return Number(stored);
  };
  switch (kind) {
    case "indexes":
      tables.index = count(value.index);
      tables.sessionsIndex = count(value.sessionsIndex);
      tables.forgottenIndex = count(value.forgottenIndex);
      tables.restoredIndex = count(value.restoredIndex);
      break;
    case "pair":
      tables.setPair({
        key: toText(value.key),
        value: toText(value.value),
        flags: value.flags,
        session: value.session,
        lockIndex: count(value.lockIndex),
        createIndex: count(value.createIndex),
        modifyIndex: count(value.modifyIndex),
      });
      break;
    case "grave":
      tables.addTombstone(toText(value.key), count(value.index));
      break;
    case "session":
      tables.addSession(value);
      break;
    case "timer": {
      const { id, durationMs, startedAt, remainingMs } = value;
      tables.timers.set(id, { id, durationMs, startedAt: count(startedAt), remainingMs });
      break;
    }
    case "delay":
      tables.addDelay(toText(value.key), value.session);
      break;
    default:
      return false;
  }
  return possible;
}
