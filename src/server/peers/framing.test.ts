import { PassThrough } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { readFrames, writeFrame } from "./framing.js";

async function written(...texts) {
  const socket = new PassThrough();
  for (const text of texts) writeFrame(socket, Buffer.from(text));
  await setImmediate();
  return socket.read();
}

function read(chunks) {
  const socket = new PassThrough();
  const seen = { frames: [], garbage: false };
  readFrames(
    socket,
    (frame) => seen.frames.push(String(frame)),
    () => (seen.garbage = true),
  );
  for (const chunk of chunks) socket.emit("data", chunk);
  return { ...seen, closed: socket.destroyed };
}

test("frames arrive whole wherever the stream is cut, and signs of life are not passed on", async () => {
  const bytes = await written("one", "", "two");
  for (let cut = 0; cut < bytes.length; cut++) {
    const chunks = [bytes.subarray(0, cut), bytes.subarray(cut)];
    expect(read(chunks)).toEqual({ frames: ["one", "two"], garbage: false, closed: false });
  }
});

test("no frame with a flipped bit is passed on", async () => {
  const bytes = await written("entry");
  for (let bit = 0; bit < bytes.length * 8; bit++) {
    const damaged = Buffer.from(bytes);
    damaged[bit >> 3] ^= 1 << (bit & 7);
    expect(read([damaged]).frames).toEqual([]);
  }
});

test.each([
  ["another protocol", Buffer.from("GET / HTTP/1.1\r\n")],
  ["a frame too large", Buffer.of(0, 0x7f, 0, 0, 0)],
  ["a frame too short for its checksum", Buffer.of(0, 0, 0, 0, 1, 0)],
])("%s closes the connection", (_, bytes) => {
  expect(read([bytes])).toEqual({ frames: [], garbage: true, closed: true });
});
