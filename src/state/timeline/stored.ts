// The timeline as the records of a snapshot, and as the scrub reads it.
import { create } from "@bufbuild/protobuf";
import {
  Ending,
  Layout,
  type Record,
  RecordSchema,
  type Tenure as StoredTenure,
  TenureSchema,
} from "../../protocol/generated/timeline_pb.js";
import type { Digest } from "../digest.js";
import { toBytes, toText } from "../text.js";
import { eventBytes, eventOf } from "./events.js";
import { CONTENDER_BYTES } from "./queues.js";
import { feedTenure, isHeld, type Tenure, tenureBytes } from "./tenure.js";
import { type FrozenTimeline, TIME_MAX_MS, type Timeline } from "./timeline.js";

/** Each with about its size. A timeline that was never used has none. */
export function* timelineRecords(timeline: FrozenTimeline): Generator<[Record, number]> {
  if (timeline.sequence === 0 && timeline.timeMs === 0) return;
  const position = { sequence: BigInt(timeline.sequence), timeMs: BigInt(timeline.timeMs) };
  yield [create(RecordSchema, { record: { case: "position", value: position } }), 0];
  for (const event of timeline.events) {
    const value = { ...event, sequence: BigInt(event.sequence), atMs: BigInt(event.atMs) };
    yield [create(RecordSchema, { record: { case: "event", value } }), eventBytes(event)];
  }
  for (const tenure of timeline.tenures) {
    const record = { case: "tenure", value: toStored(tenure) } as const;
    yield [{ $typeName: RecordSchema.typeName, record }, tenureBytes(tenure)];
  }
}

/** Takes back those records, in their order. */
export class TimelineLoader {
  #tenureSequence = 0;

  constructor(readonly timeline: Timeline) {}

  /** False if it is of an unknown kind, or could not have been written. */
  add({ record: { case: kind, value } }: Record): boolean {
    const { timeline } = this;
    switch (kind) {
      case "position":
        if (timeline.sequence > 0 || value.sequence > Number.MAX_SAFE_INTEGER) return false;
        timeline.resume(Number(value.sequence), Number(value.timeMs));
        return value.timeMs <= TIME_MAX_MS;
      case "event":
        timeline.addEvent(eventOf(value, Number(value.sequence), Number(value.atMs)));
        return value.sequence <= timeline.sequence && value.atMs <= TIME_MAX_MS;
      case "tenure":
        return this.#addTenure(fromStored(value));
      default:
        return false;
    }
  }

  #addTenure(tenure: Tenure): boolean {
    const { timeline } = this;
    const { sequence, beganMs, endedMs, token } = tenure;
    if (sequence <= this.#tenureSequence || sequence > timeline.sequence) return false;
    if (!(tenure.layout in Layout && tenure.ending in Ending && Number.isSafeInteger(token))) return false;
    if (Math.max(beganMs, endedMs) > TIME_MAX_MS || (isHeld(tenure) && timeline.holderOf(tenure)))
      return false;
    this.#tenureSequence = sequence;
    timeline.addTenure(tenure);
    return true;
  }
}

/** Feeds the tenures and the indexes, and yields about how many bytes each record cost. */
export function* scrubTenures(
  { tenures, held, contenders }: FrozenTimeline,
  digest: Digest,
): Generator<number> {
  for (const tree of [tenures, held]) {
    for (const tenure of tree) {
      feedTenure(digest, tenure);
      yield tenureBytes(tenure);
    }
  }
  for (const { name, owner, token } of contenders) {
    digest.text(name).text(owner).number(token);
    yield CONTENDER_BYTES + name.length;
  }
}

function toStored(tenure: Tenure): StoredTenure {
  return {
    $typeName: TenureSchema.typeName,
    sequence: BigInt(tenure.sequence),
    name: toBytes(tenure.name),
    layout: tenure.layout,
    owner: tenure.owner,
    value: toBytes(tenure.value),
    token: BigInt(tenure.token),
    beganMs: BigInt(tenure.beganMs),
    endedMs: BigInt(tenure.endedMs),
    ending: tenure.ending,
  };
}

function fromStored(stored: StoredTenure): Tenure {
  return {
    sequence: Number(stored.sequence),
    name: toText(stored.name),
    layout: stored.layout,
    owner: stored.owner,
    value: toText(stored.value),
    token: Number(stored.token),
    beganMs: Number(stored.beganMs),
    endedMs: Number(stored.endedMs),
    ending: stored.ending,
  };
}
