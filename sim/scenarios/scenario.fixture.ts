import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { decodeFrame } from "../../src/member/peers/codec.js";
import {
  PutRequestSchema,
  WatchRequestSchema,
  WatchResponseSchema,
} from "../../src/protocol/generated/etcd_pb.js";

/** Begins a put and lets no time pass. */
export function beginPut({ member }, key, value) {
  const put = create(PutRequestSchema, { key: Buffer.from(key), value: Buffer.from(value) });
  return member.write({ case: "put", value: put });
}

/** An object whose `outcome` goes from "pending" to "done", or to the reason for the failure. */
export function track(promise) {
  const tracked = { outcome: "pending" };
  promise.then(
    () => Object.assign(tracked, { outcome: "done" }),
    (error) => Object.assign(tracked, { outcome: error.reason ?? error }),
  );
  return tracked;
}

/** Calls `action` now and then periodically. Returns the way to stop. */
export function every(world, periodMs, action) {
  let timer = world.time.after(0, function repeat() {
    timer = world.time.after(periodMs, repeat);
    action();
  });
  return () => timer.cancel();
}

/** Holds back the frames that match. `release` delivers them and ends the hold. */
export function hold(world, matches) {
  const frames = [];
  const filter = (from, to, frame) => {
    if (!matches({ from, to, kind: decodeFrame(frame).body.case })) return true;
    frames.push([from, to, frame]);
    return false;
  };
  world.peerLinks.filters.add(filter);
  return {
    frames,
    release() {
      world.peerLinks.filters.delete(filter);
      for (const frame of frames) world.peerLinks.send(...frame);
    },
  };
}

/** Opens a watch on every key, as a client that requires a leader. */
export function watchAll({ run }, metadata = { hasleader: "true" }, startRevision = 0n) {
  const watch = { revisions: [], compactRevision: 0n, error: undefined };
  const caller = {
    send(bytes) {
      const { events, compactRevision } = fromBinary(WatchResponseSchema, bytes);
      watch.revisions.push(...events.map(({ kv }) => Number(kv.modRevision)));
      watch.compactRevision ||= compactRevision;
      return true;
    },
    resume() {},
    end: (error) => Object.assign(watch, { error }),
  };
  const requestUnion = {
    case: "createRequest",
    value: { key: Uint8Array.of(0), rangeEnd: Uint8Array.of(0), startRevision },
  };
  run.service
    .get("/etcdserverpb.Watch/Watch")
    .open(caller, metadata)
    .receive(toBinary(WatchRequestSchema, create(WatchRequestSchema, { requestUnion })));
  return watch;
}

/** The members' log lines that contain these words. */
export const logged = (world, words) => world.timeline.notes.filter(({ text }) => text.includes(words));

/** Settings for a script that counts writes by the revision. */
export const CONSECUTIVE = { initialRevision: 1 };
