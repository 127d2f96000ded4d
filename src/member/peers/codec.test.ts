import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { EntryKind } from "../../raft/durable.js";
import { decodeFrame, encodeFrame, fromRaft, MalformedFrame, toRaft } from "./codec.js";

const term = 7;
const last = { index: Number.MAX_SAFE_INTEGER, term: 6 };
const entry = (index, term, kind = 1) => ({ index, term, kind, data: Uint8Array.of(index) });
const append = (...entries) => {
  return {
    type: "append",
    term,
    round: 3,
    previous: { index: 4, term: 5 },
    entries,
    commitIndex: 2,
    distanceMs: 6,
  };
};
const MESSAGES = [
  ...["pre", "real", "handover"].map((ballot) => ({ type: "voteRequest", term, ballot, last })),
  { type: "voteReply", term, pre: true, granted: false },
  { type: "voteReply", term, pre: false, granted: true },
  { ...append(), previous: { index: 0, term: 0 } },
  append(entry(5, 5), entry(6, 7, 0), entry(7, 7, 255)),
  { type: "appendAck", term, round: 3, index: 9 },
  { type: "appendRefusal", term, round: 3, index: 9, hint: last },
  { type: "takeOver", term },
];

const read = (bytes) => toRaft(term, decodeFrame(bytes).body);

test.each(MESSAGES)("$type survives the wire (%#)", (message) => {
  expect(read(encodeFrame({ body: fromRaft(message) }))).toEqual(message);
});

test("a frame that is not Raft's, or that a later release added, is no message", () => {
  expect(read(encodeFrame({ body: { case: "hello", value: {} } }))).toBeUndefined();
  expect(read(Uint8Array.of(0xfa, 0x07, 0))).toBeUndefined();
});

test.each([
  ["terms that fall", fromRaft(append(entry(5, 6), entry(6, 5))), "entry 6 has term 5"],
  ["a term before the previous entry's", fromRaft(append(entry(5, 4))), "entry 5 has term 4"],
  ["a term past the leader's", fromRaft(append(entry(5, 8))), "entry 5 has term 8"],
  ["a kind that fits no byte", fromRaft(append(entry(5, 5, 256))), "kind 256"],
  [
    "a configuration that is none",
    fromRaft(append({ ...entry(5, 5, EntryKind.CONFIGURATION), data: Uint8Array.of(0xff) })),
    "entry 5 cannot be decoded",
  ],
  ["no position", { case: "append", value: {} }, "lacks a log position"],
  ["an index that no number holds", { case: "appendAck", value: { index: 2n ** 53n } }, "impossible count"],
])("a frame with %s is malformed", (_, body, cause) => {
  expect(() => read(encodeFrame({ body }))).toThrow(cause);
});

test("damaged bytes are malformed or a message, and never another error", () => {
  const dice = new Dice(1);
  let malformed = 0;
  for (let count = 0; count < 3000; count++) {
    const bytes = encodeFrame({ body: fromRaft(dice.pick(MESSAGES)) });
    bytes[dice.integer(0, bytes.length - 1)] = dice.integer(0, 255);
    try {
      read(bytes);
    } catch (error) {
      expect(error).toBeInstanceOf(MalformedFrame);
      malformed++;
    }
  }
  expect(malformed).toBeGreaterThan(500);
});
