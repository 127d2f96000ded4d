// The server against RFC 9113, frame by frame, and against the known floods. Numbers are the RFC's sections.
import { setImmediate as nextTurn } from "node:timers/promises";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { WORK_MAX_MS } from "../src/api/pacer.js";
import { silentLogger } from "../src/base/logger.js";
import { frame, GrpcError, Status } from "../src/net/grpc.js";
import {
  ACK,
  block,
  cancel,
  END_HEADERS,
  END_STREAM,
  echoes,
  fieldsFor,
  h2,
  INITIAL_WINDOW,
  join,
  open,
  PADDED,
  Peer,
  PRIORITY,
  replaceClock,
  serve,
  settings,
  TABLE_SIZE,
  widen,
  word,
} from "./support/http2.js";

const KIB = 1024;
const WINDOW_MAX = 2 ** 31 - 1;
const HELLO = Buffer.from("hello");
const ECHO = fieldsFor("/echo");
const PING = h2("PING", 0, 0, "12345678");

const zeros = (length) => Buffer.alloc(length);
const times = (length, make) => Array.from({ length }, (_, index) => make(2 * index + 1));
const body = (id, message = HELLO) => h2("DATA", END_STREAM, id, frame(message));
const call = (id, path = "/echo", more = []) => [open(id, path, more), body(id)];
const head = (fields) => h2("HEADERS", END_HEADERS, 1, block(fields));
const unary = (answer) => ({ kind: "unary", call: answer });
const sized = (length) => unary(async () => () => zeros(length));

let nowMs = 0;
beforeEach(() => replaceClock(() => nowMs));

function start(more = {}, limits = {}, opening = undefined) {
  const { methods, handlers } = echoes();
  const logger = { ...silentLogger, warn: vi.fn() };
  const server = serve({ ...methods, ...more }, limits, logger);
  const connect = (first) => {
    const peer = new Peer(server, first);
    onTestFinished(() => void peer.socket.destroy());
    return peer;
  };
  onTestFinished(() => server.stop());
  return { server, logger, handlers, connect, peer: connect(opening) };
}

async function expectServing(peer) {
  await peer.say(call(999_999));
  expect([peer.goAway, peer.response(999_999).status]).toEqual([undefined, Status.OK]);
}

describe("a fault that ends the connection", () => {
  const begun = h2("HEADERS", 0, 1, block(ECHO));
  const FAULTS = {
    PROTOCOL_ERROR: {
      "4.3 another frame within a header block": [begun, PING],
      "4.3 another stream's CONTINUATION": [begun, h2("CONTINUATION", END_HEADERS, 3)],
      "5.1 DATA on an idle stream": [body(1)],
      "5.1 RST_STREAM on an idle stream": [cancel(1)],
      "5.1 WINDOW_UPDATE on an idle stream": [widen(1, 1)],
      "5.1.1 an even id": [open(2, "/echo")],
      "5.1.1 DATA with an even id": [open(3, "/echo"), body(2)],
      "5.1.1 a lower id": [open(5, "/echo"), open(3, "/echo")],
      "5.1.1 an id used again": [open(1, "/echo"), cancel(1), open(1, "/echo")],
      "5.5 an unknown frame within a header block": [begun, h2(99, 0, 1)],
      "6.1 DATA on stream 0": [body(0)],
      "6.1 too much padding": [open(1, "/echo"), h2("DATA", PADDED, 1, 4, "abc")],
      "6.2 HEADERS on stream 0": [open(0, "/echo")],
      "6.2 too much padding": [h2("HEADERS", PADDED | PRIORITY, 1, 1, zeros(5))],
      "6.3 PRIORITY on stream 0": [h2("PRIORITY", 0, 0, zeros(5))],
      "6.4 RST_STREAM on stream 0": [cancel(0)],
      "6.5 SETTINGS on a stream": [h2("SETTINGS", 0, 1)],
      "6.5.2 ENABLE_PUSH of 2": [settings([2, 2])],
      "6.5.2 too low a MAX_FRAME_SIZE": [settings([5, 16_383])],
      "6.5.2 too high a MAX_FRAME_SIZE": [settings([5, 2 ** 24])],
      "6.7 PING on a stream": [h2("PING", 0, 1, zeros(8))],
      "6.8 GOAWAY on a stream": [h2("GOAWAY", 0, 1, zeros(8))],
      "6.9 an increment of 0": [widen(0, 0)],
      "6.10 CONTINUATION after END_HEADERS": [open(1, "/echo"), h2("CONTINUATION", END_HEADERS, 1)],
      "8.4 PUSH_PROMISE": [open(1, "/echo"), h2("PUSH_PROMISE", END_HEADERS, 1, word(2))],
    },
    FRAME_SIZE_ERROR: {
      "4.2 a frame over 16 KiB, before it arrives": [h2("DATA", 0, 1, zeros(16_385)).subarray(0, 9)],
      "6.1 no room for the padding's length": [open(1, "/echo"), h2("DATA", PADDED, 1)],
      "6.2 no room for the priority": [h2("HEADERS", PRIORITY, 1, zeros(4))],
      "6.3 PRIORITY": [h2("PRIORITY", 0, 1, zeros(4))],
      "6.4 RST_STREAM": [open(1, "/echo"), h2("RST_STREAM", 0, 1, zeros(3))],
      "6.5 SETTINGS": [h2("SETTINGS", 0, 0, zeros(5))],
      "6.5 an acknowledgement with settings": [h2("SETTINGS", ACK, 0, zeros(6))],
      "6.7 PING": [h2("PING", 0, 0, zeros(7))],
      "6.8 GOAWAY": [h2("GOAWAY", 0, 0, zeros(7))],
      "6.9 WINDOW_UPDATE": [h2("WINDOW_UPDATE", 0, 0, zeros(3))],
    },
    FLOW_CONTROL_ERROR: {
      "6.5.2 too large an initial window": [settings([INITIAL_WINDOW, 2 ** 31])],
      "6.9.1 the window overflows": [widen(0, WINDOW_MAX - 65_534)],
      "6.9.2 settings overflow a stream's window": [
        open(1, "/echo"),
        widen(1, 1),
        settings([INITIAL_WINDOW, WINDOW_MAX]),
      ],
    },
    COMPRESSION_ERROR: {
      "4.3 a bad block": [h2("HEADERS", END_HEADERS, 1, 0x80)],
      "4.3 a bad block on a closed stream": [
        open(1, "/echo"),
        cancel(1),
        h2("HEADERS", END_HEADERS, 1, 0x80),
      ],
    },
    ENHANCE_YOUR_CALM: {
      "10.5 empty CONTINUATION": [begun, times(65, () => h2("CONTINUATION", 0, 1))],
      "10.5 a block over 64 KiB": [begun, times(4, () => h2("CONTINUATION", 0, 1, zeros(16 * KIB)))],
      "10.5 PING": Array(1001).fill(PING),
      "10.5 SETTINGS": Array(1001).fill(settings()),
      "10.5 empty DATA": [open(1, "/echo"), Array(10_001).fill(h2("DATA", 0, 1))],
      "10.5 PRIORITY": Array(10_001).fill(h2("PRIORITY", 0, 1, zeros(5))),
      "10.5 unknown frames": Array(10_001).fill(h2(99, 0, 0)),
    },
  };
  const cases = Object.entries(FAULTS).flatMap(([code, each]) =>
    Object.entries(each).map(([name, frames]) => [name, code, frames]),
  );

  test.each(cases)("%s: %s", async (_, code, frames) => {
    const { peer, logger } = start();
    await peer.say(frames);
    expect([peer.goAway, peer.socket.writableEnded]).toEqual([code, true]);
    const cause = String(peer.frames.at(-1).payload.subarray(8));
    expect(logger.warn.mock.calls).toMatchObject([[{ cause }, expect.stringContaining("HTTP/2")]]);
  });

  test.each([PING, h2("SETTINGS", ACK, 0)])("3.4 a first frame other than SETTINGS (%#)", async (first) => {
    const { peer } = start({}, {}, [first]);
    await peer.say();
    expect(peer.goAway).toBe("PROTOCOL_ERROR");
  });
});

describe("a fault that resets one stream", () => {
  const never = unary(() => new Promise(() => {}));
  const adding = (...field) => [head([...ECHO, field]), body(1)];
  const trailers = (flags, fields) => [
    open(1, "/echo"),
    h2("HEADERS", END_HEADERS | flags, 1, block(fields)),
  ];

  test.each([
    ["5.1 DATA after the end", [call(1, "/never"), body(1)], "STREAM_CLOSED"],
    ["5.1 HEADERS after the end", [call(1, "/never"), head([])], "STREAM_CLOSED"],
    ["6.9 an increment of 0", [open(1, "/echo"), widen(1, 0)]],
    ["6.9.1 the window overflows", [open(1, "/echo"), widen(1, WINDOW_MAX - 65_534)], "FLOW_CONTROL_ERROR"],
    ["8.1 trailers that do not end the request", trailers(0, [["a", "b"]])],
    ["8.1 a pseudo-header in trailers", trailers(END_STREAM, [[":path", "/"]])],
    ["8.1.1 more than content-length", adding("content-length", "9")],
    ["8.1.1 less than content-length", adding("content-length", "11")],
    ["8.1.1 a content-length that is no number", adding("content-length", "1e1")],
    ...["", "Token", "a b", "a:b", "\x7f", "\xe9"].map((name) => [
      `8.2.1 the name ${JSON.stringify(name)}`,
      adding(name, "x"),
    ]),
    ...["a\0", "a\rb", "a\nb", " a", "a\t"].map((value) => [
      `8.2.1 the value ${JSON.stringify(value)}`,
      adding("x", value),
    ]),
    ["8.2.2 connection", adding("connection", "close")],
    ["8.2.2 te", adding("te", "gzip")],
    ["8.3 a pseudo-header after another header", adding(":authority", "a")],
    ...[":status", ":protocol", ":client-name", ":client-address", ":began-ms", ":path"].map((name) => [
      `8.3 the further pseudo-header ${name}`,
      [head([[name, "root"], ...ECHO]), body(1)],
    ]),
    ...[0, 1, 2].map((index) => [`8.3.1 no ${ECHO[index][0]}`, [head(ECHO.toSpliced(index, 1))]]),
    ["8.3.1 an empty path", [open(1, "")]],
    ["8.3.1 no headers", [head([])]],
  ])("%s", async (_, frames, code = "PROTOCOL_ERROR") => {
    const { peer } = start({ "/never": never });
    await peer.say(frames);
    expect(peer.response(1)).toMatchObject({ reset: code, messages: [] });
    await expectServing(peer);
  });
});

describe("what must be taken", () => {
  const [fields, message] = [block(ECHO), frame(HELLO)];

  test.each([
    ["4.1 unknown flags", [open(1, "/echo"), h2("DATA", 0xf7, 1, message)]],
    ["4.1 the reserved bit", [open(2 ** 31 + 1, "/echo"), body(1)]],
    [
      "5.3 priorities",
      [h2("PRIORITY", 0, 7, zeros(5)), h2("HEADERS", END_HEADERS | PRIORITY, 1, word(7), 9, fields), body(1)],
    ],
    ["5.5 an unknown frame and setting", [h2(99, 0xff, 5, "x"), settings([99, 1]), call(1)]],
    [
      "6.1 padding",
      [
        h2("HEADERS", END_HEADERS | PADDED, 1, 2, fields, 0, 0),
        h2("DATA", END_STREAM | PADDED, 1, 255, message, zeros(255)),
      ],
    ],
    [
      "6.1 a byte to a frame",
      [open(1, "/echo"), [...message].map((byte) => h2("DATA", 0, 1, byte)), h2("DATA", END_STREAM, 1)],
    ],
    [
      "6.10 CONTINUATION",
      [
        h2("HEADERS", 0, 1),
        h2("CONTINUATION", 0, 1, fields.subarray(0, 3)),
        h2("CONTINUATION", END_HEADERS, 1, fields.subarray(3)),
        body(1),
      ],
    ],
    [
      "8.1 trailers",
      [
        open(1, "/echo"),
        h2("DATA", 0, 1, message),
        h2("HEADERS", END_HEADERS | END_STREAM, 1, block([["a", "b"]])),
      ],
    ],
    ["8.1.1 content-length", call(1, "/echo", [["content-length", "10"]])],
  ])("%s", async (_, frames) => {
    const { peer } = start();
    await peer.say();
    for (const byte of join(peer.note(frames))) peer.socket.push(Buffer.of(byte));
    await expectServing(peer);
    expect(peer.response(1)).toMatchObject({ status: Status.OK, messages: [HELLO] });
    expect(peer.response(1).reset).toBeUndefined();
  });

  test("3.4 the server begins with its settings, and 6.7 answers a ping but no answer", async () => {
    const { peer } = start();
    await peer.say(PING, h2("PING", ACK, 0, zeros(8)));
    expect(peer.frames.map(({ type, flags, id, payload }) => h2(type, flags, id, payload))).toEqual([
      settings([3, 16_384], [INITIAL_WINDOW, 256 * KIB], [6, 16 * KIB]),
      widen(0, 8 * KIB * KIB - 65_535),
      h2("SETTINGS", ACK, 0),
      h2("PING", ACK, 0, "12345678"),
    ]);
  });

  test("5.1 frames that crossed the server's reset, whose headers still enter the table", async () => {
    const { peer } = start();
    await peer.say(open(1, "/nothing"));
    expect(peer.response(1)).toMatchObject({ status: Status.UNIMPLEMENTED, reset: "NO_ERROR" });
    const trailers = h2("HEADERS", END_HEADERS | END_STREAM, 1, block([["a", "b"]], 0x40));
    await peer.say(h2("DATA", 0, 1, message), trailers, widen(1, 1), cancel(1));
    await peer.say(h2("HEADERS", END_HEADERS, 3, block(fieldsFor("/metadata")), 0xbe), body(3));
    expect(JSON.parse(peer.response(3).messages[0])).toMatchObject({ a: "b", ":client-address": "here" });
  });

  test("4.3.1 a smaller table is confirmed in the next block, and no longer used", async () => {
    const { peer } = start();
    const blocks = (id) =>
      peer.frames.filter((each) => each.id === id && each.type === "HEADERS").map(({ payload }) => payload);
    await peer.say(call(1), call(3));
    expect(blocks(3).map(({ length }) => length)).toEqual([2, 1]);
    await peer.say(settings([TABLE_SIZE, 0], [TABLE_SIZE, 4096]), call(5));
    expect(blocks(5)[0][0]).toBe(0x20);
    await expectServing(peer);
  });

  test("6.8 after GOAWAY a call under way ends, a new one is refused, and the connection closes", async () => {
    const { peer, server } = start();
    await peer.say(open(1, "/echo"));
    server.stop();
    await peer.say(call(3));
    expect(peer.frames.find(({ type }) => type === "GOAWAY").payload).toEqual(join(word(1), word(0)));
    expect([peer.response(3).reset, peer.socket.writableEnded]).toEqual(["REFUSED_STREAM", false]);
    await peer.say(body(1));
    expect([peer.response(1).status, peer.socket.writableEnded]).toEqual([Status.OK, true]);
  });

  test("a status of any length fits in a frame", async () => {
    const { peer } = start({
      "/long": unary(() => Promise.reject(new GrpcError(2, ` ${"€".repeat(9000)}`))),
    });
    await peer.say(call(1, "/long"));
    expect(peer.response(1).text).toBe(` ${"€".repeat(1499)}`);
  });
});

describe("6.9 flow control", () => {
  test("a response follows its window, even below zero", async () => {
    const { peer } = start();
    const steps = [
      [[settings([INITIAL_WINDOW, 0]), call(1)], 0],
      [widen(1, 1), 1],
      [settings([INITIAL_WINDOW, 9], [INITIAL_WINDOW, 4]), 5],
      [[settings([INITIAL_WINDOW, 1]), widen(1, 3)], 5],
      [widen(1, 1), 6],
      [widen(1, 4), 10],
    ];
    for (const [frames, bytes] of steps) {
      await peer.say(frames);
      expect(peer.response(1).bytes).toBe(bytes);
    }
    expect(peer.response(1).status).toBe(Status.OK);
  });

  test("streams share the connection's window evenly, and a small answer waits for one round only", async () => {
    const { peer } = start({ "/large": sized(KIB * KIB) });
    await peer.say(
      settings([INITIAL_WINDOW, WINDOW_MAX]),
      times(3, (id) => call(id, "/large")),
    );
    await peer.say(call(7));
    await peer.say(widen(0, 3 * 16 * KIB + 10));
    expect(peer.response(7).status).toBe(Status.OK);
    await peer.say(widen(0, 900 * KIB));
    const shares = times(3, (id) => peer.response(id).bytes);
    expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(16 * KIB);
    expect(shares.reduce((sum, each) => sum + each)).toBe(65_535 + 948 * KIB);
  });

  test("a paused stream's window is not renewed, and a client that overruns it is reset", async () => {
    const stuck = { kind: "stream", open: () => ({ receive: () => false, close() {} }) };
    const { peer } = start({ "/stuck": stuck });
    const full = h2("DATA", 0, 1, frame(zeros(16 * KIB - 5)));
    await peer.say(open(1, "/stuck"), Array(16).fill(full));
    expect([peer.response(1).grantedBytes, peer.response(1).reset]).toEqual([0, undefined]);
    await peer.say(h2("DATA", 0, 1, 0));
    expect(peer.response(1).reset).toBe("FLOW_CONTROL_ERROR");
  });
});

describe("10.5 bounds", () => {
  const exhausted = (text) => ({ status: Status.RESOURCE_EXHAUSTED, text: expect.stringContaining(text) });

  test("a call past the limit is told so, or may be repeated if its client did not know the limit", async () => {
    const { peer } = start({}, { streamsMax: 2 }, [settings()]);
    await peer.say(
      times(3, (id) => open(id, "/mirror")),
      h2("SETTINGS", ACK, 0),
      call(7),
    );
    expect(peer.response(5).reset).toBe("REFUSED_STREAM");
    expect(peer.response(7)).toMatchObject(exhausted("may have 2 calls open"));
    await peer.say(cancel(1));
    await expectServing(peer);
  });

  test("a small block that stands for 60 MB of headers is refused", async () => {
    const { peer } = start();
    const bomb = [block(ECHO), block([["a", "x".repeat(4000)]], 0x40)];
    await peer.say(h2("HEADERS", 0, 1, bomb), h2("CONTINUATION", END_HEADERS, 1, Buffer.alloc(15_000, 0xbe)));
    expect(peer.response(1)).toMatchObject(exhausted("metadata may be 16384 bytes"));
    await expectServing(peer);
  });

  test("calls that are reset count until the service has answered them", async () => {
    const answers = [];
    const slow = unary(() => new Promise((resolve) => answers.push(resolve)));
    const { peer, server } = start({ "/slow": slow }, { abandonedMax: 10 });
    await peer.say(times(100, (id) => [call(id, "/slow"), cancel(id)]));
    expect(answers).toHaveLength(10);
    expect(peer.response(21)).toMatchObject(exhausted("10 cancelled calls"));
    expect(server.heldBytes).toBeGreaterThan(10 * 4 * KIB);
    for (const answer of answers) answer(() => expect.unreachable("nobody wants this response"));
    await peer.say();
    await expectServing(peer);
    expect(server.heldBytes).toBe(0);
  });

  test("a client may cancel all its calls at once, again and again", async () => {
    const { peer, handlers } = start({}, { streamsMax: 1100 });
    const rounds = [0, 2200].map((base) => [
      times(1100, (id) => open(base + id, "/mirror")),
      times(1100, (id) => cancel(base + id)),
    ]);
    await peer.say(rounds);
    await expectServing(peer);
    expect([handlers.open, peer.response(4399).status]).toEqual([0, undefined]);
  });

  test("refusals that are not read end the connection", async () => {
    const long = new GrpcError(Status.ABORTED, "€".repeat(1500));
    const refuse = () => {
      throw long;
    };
    const { peer, server, logger } = start({ "/refuse": { kind: "stream", open: refuse } });
    peer.reading = false;
    await peer.say(times(3000, (id) => open(id, "/refuse")));
    expect(logger.warn.mock.calls).toMatchObject([
      [{ cause: "too many answers are unread" }, expect.any(String)],
    ]);
    expect(server.heldBytes).toBeLessThan(36 * KIB * KIB);
  });

  test("a request keeps no more than its own bytes of what was read with it", async () => {
    const requests = [];
    const { peer } = start({ "/keep": unary((request) => new Promise(() => requests.push(request))) });
    await peer.say(call(1, "/keep"), Array(4).fill(h2(99, 0, 0, zeros(15 * KIB))));
    expect(requests[0].buffer.byteLength).toBeLessThanOrEqual(Buffer.poolSize);
  });

  test("the answers to one read go out in one write", async () => {
    const { peer } = start();
    await peer.say();
    const write = vi.spyOn(peer.socket, "write");
    await peer.say(times(100, (id) => call(id)));
    expect([write.mock.calls.length, peer.response(199).status]).toEqual([1, Status.OK]);
  });

  test.each(["requests", "responses"])(
    "slow %s leave time for timers, and for another connection",
    async (slow) => {
      const spend = (what) => {
        if (what === slow) nowMs += 0.1;
        return HELLO;
      };
      const { peer, connect } = start({
        "/slow": unary(async () => spend("requests") && (() => spend("responses"))),
      });
      const quiet = connect();
      await peer.say();
      let beforeMs = nowMs;
      peer.send(times(2000, (id) => call(id, "/slow")));
      quiet.send(call(1));
      const turns = [];
      while (peer.response(3999).status === undefined) {
        await nextTurn();
        turns.push({ ms: nowMs - beforeMs, answered: quiet.response(1).status === Status.OK });
        beforeMs = nowMs;
      }
      expect(Math.max(...turns.map(({ ms }) => ms))).toBeLessThan(4 * WORK_MAX_MS);
      expect(turns.findIndex(({ answered }) => answered)).toBeOneOf([0, 1, 2]);
    },
  );
});
