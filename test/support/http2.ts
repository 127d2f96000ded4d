// An HTTP/2 client that sends any frame it is told to, on a socket in memory. It checks all that the server sends.
import assert from "node:assert/strict";
import { Duplex } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { silentLogger } from "../../src/base/logger.js";
import { decodeStatusText, FrameReader } from "../../src/net/grpc.js";
import { HeaderDecoder } from "../../src/net/http2/header-decoder.js";
import { CLIENT_LIMITS } from "../../src/server/listeners/grpc/limits.js";
import { GrpcServer } from "../../src/server/listeners/grpc/server.js";

// Not the server's constants, so that a wrong one there shows.
const TYPES =
  "DATA HEADERS PRIORITY RST_STREAM SETTINGS PUSH_PROMISE PING GOAWAY WINDOW_UPDATE CONTINUATION".split(" ");
const CODES =
  `NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR SETTINGS_TIMEOUT STREAM_CLOSED FRAME_SIZE_ERROR
  REFUSED_STREAM CANCEL COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM`.split(/\s+/);
export const [END_STREAM, ACK, END_HEADERS, PADDED, PRIORITY] = [1, 1, 4, 8, 32];
export const [TABLE_SIZE, INITIAL_WINDOW] = [1, 4];
const QUIET_TURNS = 3;

export const join = (...parts) =>
  Buffer.concat(
    parts.flat(9).map((part) => (typeof part === "number" ? Buffer.of(part) : Buffer.from(part, "latin1"))),
  );
export const word = (value) => Buffer.of(value >>> 24, value >>> 16, value >>> 8, value);

export function h2(type, flags, id, ...parts) {
  const payload = join(parts);
  const number = typeof type === "number" ? type : TYPES.indexOf(type);
  return join(word(payload.length * 256 + number), flags, word(id), payload);
}

export const settings = (...pairs) =>
  h2(
    "SETTINGS",
    0,
    0,
    pairs.map(([name, value]) => [0, name, word(value)]),
  );
export const widen = (id, increment) => h2("WINDOW_UPDATE", 0, id, word(increment));
export const cancel = (id) => h2("RST_STREAM", 0, id, word(CODES.indexOf("CANCEL")));

/** HPACK's integer, in the low bits of a first byte. */
export function integer(first, prefixBits, value) {
  const prefixMax = 2 ** prefixBits - 1;
  if (value < prefixMax) return [first | value];
  const bytes = [first | prefixMax];
  let rest = value - prefixMax;
  for (; rest > 127; rest >>= 7) bytes.push(128 | (rest & 127));
  return [...bytes, rest];
}

export const string = (text) => [integer(0, 7, text.length), text];
export const block = (fields, first = 0) => join(fields.map((field) => [first, field.map(string)]));
export const fieldsFor = (path) => [
  [":method", "POST"],
  [":scheme", "http"],
  [":path", path],
  ["content-type", "application/grpc"],
];
export const open = (id, path, more = []) =>
  h2("HEADERS", END_HEADERS, id, block([...fieldsFor(path), ...more]));

export function serve(methods, limits = {}, logger = silentLogger) {
  return new GrpcServer(new Map(Object.entries(methods)), { ...CLIENT_LIMITS, ...limits }, logger);
}

/** Replaces the clock by which the server shares out a turn, and returns what puts it back. */
export function replaceClock(now) {
  performance.now = now;
  return () => void Reflect.deleteProperty(performance, "now");
}

export class Peer {
  frames = [];
  /** The code of the last GOAWAY. */
  goAway = undefined;
  /** While false, the server's writes do not complete. */
  reading = true;
  /** Off when the bytes sent are damaged, and so the windows are unknown. */
  knowsWindows = true;
  #responses = new Map();
  #decoder = new HeaderDecoder(Infinity);
  #windowBytes = 65_535;
  #initialBytes = 65_535;
  #unacknowledged = [];
  #unread = undefined;

  constructor(server, opening = [settings(), h2("SETTINGS", ACK, 0)]) {
    const write = (bytes, _, done) => {
      this.#unread = () => {
        this.#unread = undefined;
        this.#read(bytes);
        done();
      };
      if (this.reading) this.#unread();
    };
    this.socket = new Duplex({ read() {}, write });
    server.accept(this.socket, { metadata: { ":client-address": "here" }, isAllowed: () => true });
    this.send(opening);
  }

  /** What has come on a stream. `reset` is the code of its first RST_STREAM. */
  response(id) {
    if (!this.#responses.has(id)) {
      this.#responses.set(id, {
        messages: [],
        bytes: 0,
        creditBytes: 0,
        grantedBytes: 0,
        reader: new FrameReader(2 ** 31),
      });
    }
    return this.#responses.get(id);
  }

  send(...frames) {
    this.socket.push(join(this.note(...frames)));
  }

  /** Takes account of frames that the caller will push on the socket. */
  note(...frames) {
    for (const frame of this.knowsWindows ? frames.flat(9) : []) {
      if (TYPES[frame[3]] === "SETTINGS" && frame[4] !== ACK) this.#unacknowledged.push(frame.subarray(9));
      if (TYPES[frame[3]] !== "WINDOW_UPDATE" || frame.length !== 13) continue;
      const [id, increment] = [frame.readUInt32BE(5), frame.readUInt32BE(9)];
      if (id === 0) this.#windowBytes += increment;
      else this.response(id).creditBytes += increment;
    }
    return frames;
  }

  /** Sends, and waits until the server has nothing more to say. */
  async say(...frames) {
    this.send(frames);
    for (let quiet = 0; quiet < QUIET_TURNS; quiet++) {
      const before = this.frames.length;
      if (this.reading) this.#unread?.();
      await nextTurn();
      if (this.frames.length > before) quiet = -1;
    }
  }

  #read(bytes) {
    for (let at = 0; at < bytes.length; ) {
      const end = at + 9 + bytes.readUIntBE(at, 3);
      assert(end <= bytes.length && end - at <= 9 + 16_384, "a frame is whole and of a size that is allowed");
      const frame = {
        type: TYPES[bytes[at + 3]],
        flags: bytes[at + 4],
        id: bytes.readUInt32BE(at + 5),
        payload: bytes.subarray(at + 9, end),
      };
      assert((this.goAway ?? "NO_ERROR") === "NO_ERROR", "nothing follows an error");
      this.frames.push(frame);
      if (frame.id === 0) this.#onConnection(frame);
      else this.#onStream(frame, this.response(frame.id));
      at = end;
    }
  }

  #onConnection({ type, flags, payload }) {
    assert(["SETTINGS", "PING", "GOAWAY", "WINDOW_UPDATE"].includes(type), `${type} needs a stream`);
    if (type === "GOAWAY") this.goAway = CODES[payload.readUInt32BE(4)];
    if (type !== "SETTINGS" || flags !== ACK || !this.knowsWindows) return;
    const pairs = this.#unacknowledged.shift();
    for (let at = 0; at < pairs.length; at += 6) {
      if (pairs.readUInt16BE(at) === INITIAL_WINDOW) this.#initialBytes = pairs.readUInt32BE(at + 2);
    }
  }

  #onStream({ type, flags, payload }, response) {
    assert(response.reset === undefined, `${type} follows a reset`);
    if (type === "RST_STREAM") {
      response.reset = CODES[payload.readUInt32BE(0)];
      return;
    }
    assert(response.status === undefined, `${type} follows the end`);
    if (type === "WINDOW_UPDATE") {
      response.grantedBytes += payload.readUInt32BE(0);
    } else if (type === "HEADERS") {
      const fields = Object.fromEntries(
        this.#decoder.decode(payload, 0, payload.length).map(({ name, value }) => [name, value]),
      );
      assert.equal(":status" in fields, response.httpStatus === undefined);
      assert.equal(flags, END_HEADERS | ("grpc-status" in fields ? END_STREAM : 0));
      response.httpStatus ??= Number(fields[":status"]);
      if (!(flags & END_STREAM)) return;
      assert(!response.reader.partial, "a response ends between messages");
      response.status = Number(fields["grpc-status"]);
      response.text = decodeStatusText(fields["grpc-message"] ?? "");
    } else {
      assert(type === "DATA" && response.httpStatus === 200, `${type} is out of place`);
      response.messages.push(...response.reader.push(payload));
      response.bytes += payload.length;
      this.#windowBytes -= payload.length;
      const leftBytes = Math.min(
        this.#windowBytes,
        this.#initialBytes + response.creditBytes - response.bytes,
      );
      assert(leftBytes >= 0 || !this.knowsWindows, "DATA keeps within the windows");
    }
  }
}

/** `/echo` and `/mirror` answer with their requests, and `/metadata` with its metadata as JSON. */
export function echoes() {
  const handlers = { open: 0 };
  const mirror = (caller) => {
    let closed = false;
    const live = () => assert(!closed, "nothing follows a handler's close");
    handlers.open++;
    return {
      receive: (request) => live() ?? caller.send(request),
      requestsEnded: () => live() ?? caller.end(),
      resume: () => live() ?? caller.resume(),
      close() {
        live();
        closed = true;
        handlers.open--;
      },
    };
  };
  const methods = {
    "/echo": { kind: "unary", call: async (request) => () => request },
    "/metadata": { kind: "unary", call: async (_, metadata) => () => Buffer.from(JSON.stringify(metadata)) },
    "/mirror": { kind: "stream", open: mirror },
  };
  return { methods, handlers };
}
