// The codecs and the two framings, which see bytes before anything else does. And the harness itself.
import { EventEmitter } from "node:events";
import { crc32 } from "node:zlib";
import { fromBinary, toBinary, toJsonString } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { FrameReader, frame, GrpcError, Status } from "../../src/net/grpc.js";
import { CODECS } from "../../src/protocol/generated/codecs.js";
import { codecOf } from "../../src/protocol/protobuf/codec-of.js";
import { readFrames } from "../../src/server/peers/framing.js";
import { BUFFER_MAX_BYTES, fuzz } from "../support/fuzz.js";
import { mutateBytes, noise, times, wildEncoding } from "./wild.js";

const SCHEMAS = Object.values(import.meta.glob("../../src/protocol/generated/*_pb.ts", { eager: true }))
  .flatMap(Object.values)
  .filter(({ kind }) => kind === "message");
const DECODING_FAULTS = [
  "ends within",
  "wrong wire type",
  "impossible number",
  "longer than ten",
  "utf-8",
  "nested",
];

test("a codec refuses bytes for a known cause, or reads what protobuf-es reads", () => {
  expect(SCHEMAS).toHaveLength(CODECS.size);
  return fuzz({ runs: 8, reaches: ["read", ...DECODING_FAULTS.slice(0, 5)] }, (dice, count) => {
    for (const schema of SCHEMAS) {
      const { encode, decode } = codecOf(schema);
      const encoded = wildEncoding(dice, schema);
      const bytes = dice.chance(0.5) ? encoded : mutateBytes(dice, encoded);
      let message: unknown;
      try {
        message = decode(bytes);
      } catch (error) {
        const fault = DECODING_FAULTS.find((words) => error.message.includes(words));
        if (fault === undefined) throw error;
        count(fault);
        continue;
      }
      const hex = (some) => Buffer.from(some).toString("hex");
      const expected = fromBinary(schema, bytes);
      // JavaScript may change the bits of a NaN.
      if (toJsonString(schema, expected).includes('"NaN"')) continue;
      expect(hex(encode(message)), `${schema.typeName} ${hex(bytes)}`).toBe(hex(toBinary(schema, expected)));
      count("read");
    }
  });
});

/** A stream of these messages, perhaps damaged, in the pieces in which it arrives. */
function arriving(dice, messages) {
  const sound = Buffer.concat(messages.map(frame));
  const stream = dice.chance(0.3) ? sound : mutateBytes(dice, sound);
  const pieces = [];
  for (let at = 0; at < stream.length; at += pieces.at(-1).length)
    pieces.push(stream.subarray(at, at + dice.pick([1, 2, 5, 30, 500])));
  return { stream, pieces, intact: stream.equals(sound) };
}

test("gRPC's framing gives back the stream's own bytes, however they arrive", () => {
  const reaches = ["whole", "partial", `${Status.UNIMPLEMENTED}`, `${Status.RESOURCE_EXHAUSTED}`];
  return fuzz({ runs: 100, reaches }, (dice, count) => {
    const { stream, pieces, intact } = arriving(
      dice,
      times(5, () => noise(dice, 12)),
    );
    const reader = new FrameReader(dice.pick([12, 2 ** 32]));
    let taken: Buffer;
    try {
      taken = Buffer.concat(pieces.flatMap((piece) => reader.push(piece)).map(frame));
    } catch (error) {
      if (intact || !(error instanceof GrpcError)) throw error;
      return count(`${error.status}`);
    }
    expect(taken).toEqual(intact ? stream : stream.subarray(0, taken.length));
    expect(reader.partial).toBe(taken.length < stream.length);
    count(reader.partial ? "partial" : "whole");
  });
});

test("a peer connection passes on only frames that were sent", () =>
  fuzz({ runs: 100, reaches: ["all", "some", "closed"] }, (dice, count) => {
    const sent = times(5, () => Buffer.concat([Buffer.of(1), noise(dice, 12)]));
    const withChecksum = (bytes) =>
      Buffer.concat([Buffer.from(Uint32Array.of(crc32(bytes)).buffer).reverse(), bytes]);
    const { pieces, intact } = arriving(dice, sent.map(withChecksum));
    const received = [];
    let [complaints, closed] = [0, false];
    const socket = Object.assign(new EventEmitter(), { destroy: () => (closed = true) });
    readFrames(
      socket,
      (each) => received.push(each),
      () => complaints++,
    );
    for (const piece of pieces) if (!closed) socket.emit("data", piece);
    for (const each of received) expect(sent).toContainEqual(each);
    if (intact) expect(received).toEqual(sent);
    expect(complaints).toBe(Number(closed));
    count(closed ? "closed" : received.length === sent.length ? "all" : "some");
  }));

test("the harness names the seed of a fault, which then repeats it alone", async () => {
  const faulty = (dice) => Buffer.alloc(2).readUInt8(dice.integer(0, 2));
  const plan = { runs: 50, reaches: [] };
  const { message, cause } = await fuzz(plan, faulty, {}).catch((error) => error);
  expect(cause).toBeInstanceOf(RangeError);
  const [, FUZZ_SEED] = /FUZZ_SEED=(\d+) FUZZ_RUNS=1/.exec(message);
  await expect(fuzz(plan, faulty, { FUZZ_SEED, FUZZ_RUNS: "1" })).rejects.toThrow(message);
});

test("the harness fails a large allocation, an outcome that is never reached, and a run of nothing", async () => {
  const plan = { runs: 1, reaches: ["accepted"] };
  await expect(fuzz(plan, () => Buffer.allocUnsafe(BUFFER_MAX_BYTES + 1), {})).rejects.toThrow("repeat with");
  await expect(fuzz(plan, (_, count) => count("refused"), {})).rejects.toThrow("not reached");
  await expect(fuzz(plan, () => {}, { FUZZ_RUNS: "0" })).rejects.toThrow("at least 1");
});
