import { create } from "@bufbuild/protobuf";
import { TICK_MS } from "../../../src/raft/timing.js";
import { toText } from "../../../src/state/text.js";
import { WatchRequestSchema, type WatchResponse } from "../../../src/wire/generated/etcd_pb.js";
import { Event_EventType } from "../../../src/wire/generated/mvcc_pb.js";
import type { WatchRecord } from "../../check/history.js";
import type { Run } from "../../machine.js";
import type { Records } from "./activity.js";

const EVERYTHING = { key: Uint8Array.of(0), rangeEnd: Uint8Array.of(0) };

/**
 * Watches every key for as long as a member runs. The client library leaves a member that is cut off, so
 * its watches are seldom there when that member catches up.
 */
export function watchInside(run: Run, records: Records): void {
  const { machine, member, clock } = run;
  // A withdrawal ends every watch.
  const later = (): void => void clock.after(TICK_MS, () => watchInside(run, records));
  if (member.withdrawn) {
    later();
    return;
  }
  const unsubscribe = member.onWithdrawn(() => {
    unsubscribe();
    later();
  });
  const fromRevision = member.state.revision + 1n;
  const record: WatchRecord = { client: machine.name, prefix: "", fromRevision, events: [] };
  records.watches.push(record);
  records.watching.set(machine, record);
  const send = ({ events, compactRevision }: WatchResponse): boolean => {
    for (const { type, kv } of events) {
      const value = kv && type === Event_EventType.PUT ? toText(kv.value) : undefined;
      if (kv) record.events.push({ revision: kv.modRevision, key: toText(kv.key), value });
    }
    if (compactRevision > 0n) {
      clock.soon(() => {
        if (member.withdrawn) return;
        unsubscribe();
        stream.close();
        watchInside(run, records);
      });
    }
    return true;
  };
  const stream = member.watches.open({ send });
  const value = { ...EVERYTHING, startRevision: fromRevision };
  stream.request(create(WatchRequestSchema, { requestUnion: { case: "createRequest", value } }));
}
