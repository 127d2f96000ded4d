// Random clients against the gRPC server: lawful ones, whose every answer is known, and the same with damage.
import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { test } from "vitest";
import type { Dice } from "../../sim/random.js";
import { frame, Status } from "../../src/net/grpc.js";
import { HeaderDecoder } from "../../src/net/http2/header-decoder.js";
import { Http2Error } from "../../src/net/http2/protocol.js";
import { fuzz } from "../support/fuzz.js";
import {
  cancel,
  END_HEADERS,
  END_STREAM,
  echoes,
  fieldsFor,
  h2,
  INITIAL_WINDOW,
  integer,
  join,
  PADDED,
  Peer,
  PRIORITY,
  replaceClock,
  serve,
  settings,
  string,
  TABLE_SIZE,
  widen,
} from "../support/http2.js";

/** Less than the server's window for a stream, so that the client need not track it. */
const BODY_MAX_BYTES = 250_000;

const some = (dice, most, make) => Array.from({ length: dice.integer(0, most) }, make);
const bytesOf = (dice, length) =>
  Buffer.alloc(length, Buffer.from([1, ...some(dice, 40, () => dice.integer(0, 255))]));

function cut(dice, bytes, mostBytes) {
  const pieces = [];
  for (let at = 0; at < bytes.length; at += pieces.at(-1).length) {
    pieces.push(bytes.subarray(at, at + Math.ceil(dice.magnitude(1, mostBytes))));
  }
  return pieces;
}

/** Chooses among HPACK's forms, and keeps its own account of the table. */
class Encoder {
  #table = [];
  #maxBytes = 4096;

  constructor(private readonly dice: Dice) {}

  encode(fields) {
    const resize = this.dice.chance(0.1);
    if (resize) this.#maxBytes = this.dice.pick([0, 100, 300, 4096]);
    this.#evict();
    return join(
      resize ? integer(0x20, 5, this.#maxBytes) : [],
      fields.map((field) => this.#field(field)),
    );
  }

  #field([name, value]) {
    const whole = this.#table.findIndex((each) => each[0] === name && each[1] === value);
    if (whole >= 0 && this.dice.chance(0.95)) return integer(0x80, 7, 62 + whole);
    const named = this.#table.findIndex((each) => each[0] === name);
    const first = this.dice.pick([0x40, 0x40, 0x40, 0x10, 0]);
    if (first === 0x40) this.#table.unshift([name, value]);
    this.#evict();
    return [
      named < 0 ? [first, string(name)] : integer(first, first === 0x40 ? 6 : 4, 62 + named),
      string(value),
    ];
  }

  #evict() {
    while (this.#table.flat().join("").length + 32 * this.#table.length > this.#maxBytes) this.#table.pop();
  }
}

function padded(dice, type, flags, id, payload) {
  if (dice.chance(0.8)) return h2(type, flags, id, payload);
  const padding = dice.integer(0, 20);
  return h2(type, flags | PADDED, id, padding, payload, Buffer.alloc(padding));
}

function headerFrames(dice, id, block) {
  const pieces = dice.chance(0.8)
    ? [block]
    : [block.subarray(0, 2), block.subarray(2, 40), block.subarray(40)];
  const flags = (index) => (index === pieces.length - 1 ? END_HEADERS : 0);
  const priority = dice.chance(0.2) ? PRIORITY : 0;
  return pieces.map((piece, index) =>
    index === 0
      ? padded(dice, "HEADERS", flags(0) | priority, id, [priority ? bytesOf(dice, 5) : [], piece])
      : h2("CONTINUATION", flags(index), id, piece),
  );
}

function newCall(dice, id) {
  const path = dice.pick(["/echo", "/mirror", "/metadata", "/metadata", "/nothing"]);
  const extra = dice.chance(0.5)
    ? []
    : [[dice.pick(["token", "__proto__"]), "é".repeat(dice.pick([0, 1, 200, 5000]))]];
  const message = () =>
    bytesOf(dice, Math.floor(dice.magnitude(1, dice.chance(0.9) ? 300 : BODY_MAX_BYTES / 3)) - 1);
  const messages = path === "/mirror" ? some(dice, 3, message) : [message()];
  const pieces = cut(dice, join(messages.map(frame)), 16_000);
  if (pieces.length === 0 || dice.chance(0.3)) pieces.push(Buffer.alloc(0));
  const frames = pieces.map((piece, index) =>
    padded(dice, "DATA", index === pieces.length - 1 ? END_STREAM : 0, id, piece),
  );
  const cancelled = dice.chance(0.15);
  if (cancelled) frames.splice(dice.integer(0, frames.length), Infinity, cancel(id));
  return { id, path, fields: [...fieldsFor(path), ...extra], messages, frames, cancelled };
}

/** Calls that interleave, with all else that a client may send between them. */
function conversation(dice) {
  const encoder = new Encoder(dice);
  const [calls, frames] = [[], []];
  const count = dice.integer(1, 12);
  for (
    let sending = [];
    calls.length < count || sending.length > 0;
    sending = calls.filter((call) => call.frames.length > 0)
  ) {
    if (calls.length < count && (sending.length === 0 || dice.chance(0.3))) {
      const call = newCall(dice, (calls.at(-1)?.id ?? -1) + 2 * dice.integer(1, 3));
      calls.push(call);
      frames.push(...headerFrames(dice, call.id, encoder.encode(call.fields)));
    } else if (dice.chance(0.8)) {
      frames.push(dice.pick(sending).frames.shift());
    } else {
      const asides = [
        () => settings([INITIAL_WINDOW, dice.pick([0, 1, 100, 65_535, 10 ** 6])]),
        () => settings([TABLE_SIZE, dice.pick([0, 50, 4096, 65_536])]),
        () => widen(dice.pick([0, dice.pick(calls).id]), Math.ceil(dice.magnitude(1, 10 ** 5))),
        () => h2("PING", 0, 0, bytesOf(dice, 8)),
        () => h2("PRIORITY", 0, dice.integer(1, 99), bytesOf(dice, 5)),
        () => h2(dice.integer(10, 255), dice.integer(0, 255), dice.integer(0, 99), bytesOf(dice, 7)),
      ];
      frames.push(dice.pick(asides)());
    }
  }
  return { calls, frames };
}

function damage(dice, frames) {
  const at = dice.integer(0, frames.length - 1);
  const one = frames[at];
  const spoil = (from, to) => {
    one[dice.integer(from, Math.min(to, one.length - 1))] = dice.pick([
      0,
      1,
      3,
      0x7f,
      0xff,
      dice.integer(0, 255),
    ]);
  };
  dice.pick([
    () => spoil(0, 8),
    // Where gRPC's prefix is, and the start of a header block.
    () => spoil(9, 14),
    () => spoil(9, Infinity),
    () => frames.splice(at, frames.length > 1 ? 1 : 0),
    () => frames.splice(dice.integer(0, frames.length), 0, one),
    () =>
      frames.splice(
        at,
        0,
        h2(
          dice.integer(0, 9),
          dice.integer(0, 63),
          dice.integer(0, 9),
          bytesOf(dice, dice.pick([0, 4, 5, 6, 8, 30])),
        ),
      ),
  ])();
}

/** Sends the frames in random pieces, while time jumps and the client stops reading now and then. */
async function play(dice, frames, { lawful }) {
  const { methods, handlers } = echoes();
  const limits = lawful ? { unsentMaxBytes: dice.pick([100, 10 ** 7]) } : { streamsMax: dice.pick([2, 100]) };
  const server = serve(methods, limits);
  const peer = new Peer(server);
  peer.knowsWindows = lawful;
  let nowMs = 0;
  const restoreClock = replaceClock(() => {
    if (dice.chance(0.1)) nowMs += 7;
    return nowMs;
  });
  try {
    const bytes = join(peer.note(frames));
    for (const piece of cut(dice, bytes, 65_536)) {
      peer.socket.push(piece);
      if (dice.chance(0.2)) peer.reading = !peer.reading;
      if (dice.chance(0.5)) await nextTurn();
      if (!lawful && dice.chance(0.01)) server.stop();
      assert(
        server.heldBytes <= 6 * bytes.length + 16_384 * frames.length + 65_536,
        "memory follows what really arrived",
      );
    }
    replaceClock(() => nowMs);
    peer.reading = true;
    await peer.say(lawful ? [settings([INITIAL_WINDOW, 2 ** 30]), widen(0, 2 ** 30)] : []);
    if (lawful) assert.deepEqual([server.heldBytes, handlers.open], [0, 0]);
    peer.socket.destroy();
    await peer.say();
    assert.deepEqual([server.heldBytes, handlers.open], [0, 0]);
    return peer;
  } finally {
    server.stop();
    restoreClock();
  }
}

test("a lawful client gets exactly its answers", () =>
  fuzz({ runs: 100, reaches: ["/echo", "/mirror", "/metadata"] }, async (dice, count) => {
    const { calls, frames } = conversation(dice);
    const peer = await play(dice, frames, { lawful: true });
    assert.equal(peer.goAway, undefined);
    for (const { id, path, fields, messages } of calls.filter((call) => !call.cancelled)) {
      const response = peer.response(id);
      count(path);
      assert.equal(response.status, path === "/nothing" ? Status.UNIMPLEMENTED : Status.OK);
      if (path === "/metadata") {
        assert.deepEqual(Object.entries(JSON.parse(response.messages[0])), [
          ...fields,
          [":client-address", "here"],
        ]);
      } else if (path !== "/nothing") {
        assert.deepEqual(response.messages, messages);
      }
    }
  }));

test("damage gets well-formed answers, and leaves nothing behind", () => {
  const reaches = ["PROTOCOL_ERROR", `status ${Status.OK}`, `status ${Status.INTERNAL}`];
  return fuzz({ runs: 100, reaches }, async (dice, count) => {
    const { calls, frames } = conversation(dice);
    for (let left = dice.integer(1, 4); left > 0; left--) damage(dice, frames);
    const peer = await play(dice, frames, { lawful: false });
    count(peer.goAway ?? "stays open");
    for (const { id } of calls) count(`status ${peer.response(id).status ?? "none"}`);
  });
});

test("any header block is decoded within the bounds, or is a compression error", () =>
  fuzz({ runs: 100, reaches: ["decoded", "refused"] }, (dice, count) => {
    const encoder = new Encoder(dice);
    const decoder = new HeaderDecoder(1000);
    for (let round = 0; round < 20; round++) {
      const huffman = [0x40, 0x81, 0x1f, 0x80 | 6, bytesOf(dice, 5), 0xff];
      const block = join(encoder.encode(newCall(dice, 1).fields), dice.chance(0.2) ? huffman : []);
      if (dice.chance(0.5)) block[dice.integer(0, block.length - 1)] = dice.integer(0, 255);
      try {
        const fields = decoder.decode(block, 0, block.length) ?? [];
        assert(fields.reduce((sum, { name, value }) => sum + name.length + value.length + 32, 0) <= 1000);
        count("decoded");
      } catch (error) {
        if (!(error instanceof Http2Error && error.code === 9)) throw error;
        count("refused");
      }
      assert(decoder.table.bytes <= 4096);
    }
  }));
