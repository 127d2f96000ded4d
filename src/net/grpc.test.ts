import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeStatusText, encodeStatusText, FrameReader, frame, Status } from "./grpc.js";

test("messages come out whole however the stream is cut", () => {
  const messages = fc.array(fc.uint8Array({ maxLength: 40 }));
  fc.assert(
    fc.property(messages, fc.integer({ min: 1, max: 60 }), (sent, chunkBytes) => {
      const stream = Buffer.concat(sent.map(frame));
      const reader = new FrameReader(40);
      const received = [];
      for (let at = 0; at < stream.length; at += chunkBytes) {
        received.push(...reader.push(stream.subarray(at, at + chunkBytes)));
      }
      expect(received).toEqual(sent.map((message) => Buffer.from(message)));
      expect(reader.partial).toBe(false);
    }),
    { seed: 1 },
  );
});

test("an oversized message is refused from its prefix alone", () => {
  expect(() => new FrameReader(10).push(frame(new Uint8Array(11)).subarray(0, 5))).toThrow(
    expect.objectContaining({
      status: Status.RESOURCE_EXHAUSTED,
      message: expect.stringContaining("11 vs. 10"),
    }),
  );
});

test("a compressed message is refused", () => {
  expect(() => new FrameReader(10).push(Buffer.from([1, 0, 0, 0, 0]))).toThrow(/compress/);
});

test("any status text survives the header as printable ASCII", () => {
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), (text) => {
      const sent = `${text}%41\r\n`;
      expect(encodeStatusText(sent)).toMatch(/^[\x20-\x7e]*$/);
      expect(decodeStatusText(encodeStatusText(sent))).toBe(sent);
    }),
    { seed: 1 },
  );
});
