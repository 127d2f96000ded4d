import { describe, expect, test } from "vitest";
import { ByteQueue } from "./byte-queue.js";
import { HeadReader } from "./head-reader.js";
import { HeaderDecoder } from "./header-decoder.js";
import { commonField, field, HeaderEncoder } from "./header-encoder.js";

const hex = (text) => Buffer.from(text.replace(/\s/g, ""), "hex");
const textOf = (fields) => fields?.map(({ name, value }) => `${name}: ${value}`);

/** With bytes on both sides, which must not be read. */
function decode(decoder, block) {
  return textOf(decoder.decode(Buffer.concat([hex("82"), block, Buffer.alloc(20, 1)]), 1, 1 + block.length));
}

describe("the examples of RFC 7541", () => {
  test.each([
    ["C.2.1", "400a637573746f6d2d6b65790d637573746f6d2d686561646572", "custom-key: custom-header", 55],
    ["C.2.2", "040c2f73616d706c652f70617468", ":path: /sample/path", 0],
    ["C.2.3", "100870617373776f726406736563726574", "password: secret", 0],
    ["C.2.4", "82", ":method: GET", 0],
  ])("%s", (_, block, text, tableBytes) => {
    const decoder = new HeaderDecoder(1000);
    expect([decode(decoder, hex(block)), decoder.table.bytes]).toEqual([[text], tableBytes]);
  });

  const first = [":method: GET", ":scheme: http", ":path: /", ":authority: www.example.com"];
  const REQUESTS = [
    [first, 57],
    [[...first, "cache-control: no-cache"], 110],
    [[first[0], ":scheme: https", ":path: /index.html", first[3], "custom-key: custom-value"], 164],
  ];
  const response = (status, second) => [
    `:status: ${status}`,
    "cache-control: private",
    `date: Mon, 21 Oct 2013 20:13:${second} GMT`,
    "location: https://www.example.com",
  ];
  const cookie = "set-cookie: foo=ASDJKHQKBZXOQWEOPIUAXQWEOIU; max-age=3600; version=1";
  const RESPONSES = [
    [response(302, 21), 222],
    [response(307, 21), 222],
    [[...response(200, 22), "content-encoding: gzip", cookie], 215],
  ];

  test.each([
    [
      "C.3",
      4096,
      REQUESTS,
      `828684410f7777772e6578616d706c652e636f6d, 828684be58086e6f2d6361636865,
      828785bf400a637573746f6d2d6b65790c637573746f6d2d76616c7565`,
    ],
    [
      "C.4",
      4096,
      REQUESTS,
      `828684418cf1e3c2e5f23a6ba0ab90f4ff, 828684be5886a8eb10649cbf,
      828785bf408825a849e95ba97d7f8925a849e95bb8e8b4bf`,
    ],
    [
      "C.5",
      256,
      RESPONSES,
      `4803333032580770726976617465611d4d6f6e2c203231204f637420323031332032303a31333a323120474d54
      6e1768747470733a2f2f7777772e6578616d706c652e636f6d, 4803333037c1c0bf,
      88c1611d4d6f6e2c203231204f637420323031332032303a31333a323220474d54c05a04677a69707738666f6f3d4153444a4b48
      514b425a584f5157454f50495541585157454f49553b206d61782d6167653d333630303b2076657273696f6e3d31`,
    ],
    [
      "C.6",
      256,
      RESPONSES,
      `488264025885aec3771a4b6196d07abe941054d444a8200595040b8166e082a62d1bff6e919d29ad171863c78f
      0b97c8e9ae82ae43d3, 4883640effc1c0bf,
      88c16196d07abe941054d444a8200595040b8166e084a62d1bffc05a839bd9ab77ad94e7821dd7f2e6c7b335dfdfcd5b3960d5af
      27087f3672c1ab270fb5291f9587316065c003ed4ee5b1063d5007`,
    ],
  ])("%s", (_, tableMaxBytes, expected, blocks) => {
    const decoder = new HeaderDecoder(1000);
    decoder.table.resize(tableMaxBytes);
    expect(blocks.split(",").map((block) => [decode(decoder, hex(block)), decoder.table.bytes])).toEqual(
      expected,
    );
  });
});

test.each([
  ["80", "not in the table"],
  ["be", "not in the table"],
  ["7e00", "not in the table"],
  ["ff", "cut short"],
  ["0001", "cut short"],
  ["04", "cut short"],
  ["047fffffff7f", "cut short"],
  ["ff8080808000", "too long"],
  ["3fe21f", "larger than allowed"],
  ["8220", "after a header"],
  ["0484ffffffff", "EOS"],
  ["04821fff", "badly padded"],
  ["048118", "badly padded"],
])("the block %s is a compression error: %s", (block, text) => {
  const fault = expect.objectContaining({ code: 9, message: expect.stringContaining(text) });
  expect(() => decode(new HeaderDecoder(1000), hex(block))).toThrow(fault);
});

test("a field larger than the table empties it, and may take its name from what it evicts", () => {
  const decoder = new HeaderDecoder(1000);
  expect(decode(decoder, hex("3f03 4001610162 7e026363"))).toEqual(["a: b", "a: cc"]);
  expect(decoder.table.bytes).toBe(0);
});

test("a list that is too large still changes the table", () => {
  const decoder = new HeaderDecoder(68);
  expect(decode(decoder, hex("4001610162 be 4001630164"))).toBeUndefined();
  expect(decode(decoder, hex("bebf"))).toEqual(["c: d", "a: b"]);
});

test("a repeated block gives the same head only while it means the same", () => {
  const reader = new HeadReader(1000);
  const read = (block) => reader.read(hex(block), 0, hex(block).length);
  read("838684 4001610131");
  const head = read("838684 be");
  expect(read("838684 be")).toBe(head);
  expect(read("4001610132")).toBe("trailers");
  expect([head.headers.a, read("838684 be").headers.a]).toEqual(["1", "2"]);
  const shifting = () => read("838684 be 4001610133").headers.a.join();
  expect([shifting(), shifting()]).toEqual(["2,3", "3,3"]);
});

test("what is encoded decodes the same, at every length and with more constants than the table takes", () => {
  const [encoder, decoder, output] = [new HeaderEncoder(), new HeaderDecoder(Infinity), new ByteQueue()];
  const pairs = [0, 126, 127, 128, 254, 255, 256, 5000, ...Array(100).keys()].map((length) => [
    "a",
    "x".repeat(length),
  ]);
  const fields = [...pairs.map((pair) => commonField(...pair)), field("b", "c")];
  for (let round = 0; round < 2; round++) {
    encoder.encode(fields, output);
    expect(decode(decoder, output.take(output.length))).toEqual([
      ...pairs.map((pair) => pair.join(": ")),
      "b: c",
    ]);
  }
});
