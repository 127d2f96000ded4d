import { create } from "@bufbuild/protobuf";
import { WatchRequestSchema, type WatchResponse } from "../../../src/protocol/generated/etcd_pb.js";
import { Event_EventType } from "../../../src/protocol/generated/mvcc_pb.js";
import { toText } from "../../../src/state/text.js";
import type { WatchRecord } from "../../check/history.js";
import type { Run } from "../../machine.js";
import type { Observer } from "../../observer.js";
import type { World } from "../../world.js";
import type { Records } from "./activity.js";

const EVERYTHING = { key: Uint8Array.of(0), rangeEnd: Uint8Array.of(0) };

/**
 * Watches every key for as long as a member serves a right state. The client library leaves a member that
 * is cut off, so its watches are seldom there when that member catches up.
 */
export function residentWatches(world: World, records: Records): Observer {
  const open = new WeakMap<Run, () => boolean>();
  const keep = (run: Run): void => {
    const sound = (): boolean => !run.member.withdrawn && !world.divergence.wrong(run);
    if (open.get(run)?.()) return;
    if (sound()) open.set(run, watchInside(run, records, sound));
    else open.delete(run);
  };
  return { started: keep, turned: keep };
}

/** Returns the way to ask whether it goes on. Once the answer is no, it is closed. */
function watchInside(run: Run, records: Records, sound: () => boolean): () => boolean {
  const { machine, member } = run;
  const { watches } = member;
  let over = false;
  const fromRevision = member.state.revision + 1n;
  const record: WatchRecord = { client: machine.name, prefix: "", fromRevision, events: [] };
  records.watches.push(record);
  records.watching.set(machine, record);
  const send = ({ events, compactRevision }: WatchResponse): boolean => {
    over ||= !sound();
    for (const { type, kv } of over ? [] : events) {
      const value = kv && type === Event_EventType.PUT ? toText(kv.value) : undefined;
      if (kv) record.events.push({ revision: kv.modRevision, key: toText(kv.key), value });
    }
    over ||= compactRevision > 0n;
    return true;
  };
  const stream = watches.open({ send });
  const value = { ...EVERYTHING, startRevision: fromRevision };
  stream.request(create(WatchRequestSchema, { requestUnion: { case: "createRequest", value } }));
  return () => {
    over ||= !sound() || member.watches !== watches;
    if (over) stream.close();
    return !over;
  };
}
