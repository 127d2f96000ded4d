// Node's HTTP/2 client, which is nghttp2, makes the same calls to this server and to Node's, and must see the same.
import { once } from "node:events";
import { connect, createServer, sensitiveHeaders } from "node:http2";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Dice } from "../sim/random.js";
import { silentLogger } from "../src/base/logger.js";
import { frame } from "../src/net/grpc.js";
import { listenForClients } from "../src/server/listeners/client-listener.js";
import { RawCall } from "./support/grpc.js";

const HOST = "127.0.0.1";
/** The names of HPACK's static table that Node lets a request have. */
const STATIC_NAMES =
  `accept-charset accept-encoding accept-language accept-ranges accept access-control-allow-origin age allow
  authorization cache-control content-disposition content-encoding content-language content-location content-range
  cookie date etag expect expires from if-match if-modified-since if-none-match if-range if-unmodified-since
  last-modified link location max-forwards proxy-authenticate proxy-authorization range referer refresh retry-after
  server set-cookie strict-transport-security user-agent vary via www-authenticate`.split(/\s+/);
/** Each byte that a value may hold, among enough short codes that the client chooses Huffman's. */
const EVERY_BYTE = Array.from({ length: 256 }, (_, byte) => byte)
  .filter((byte) => byte === 9 || (byte >= 32 && byte !== 127))
  .map((byte) => `00000${String.fromCharCode(byte)}00000`)
  .join("");

function describeCall(headers, request) {
  const sent = Object.entries(headers).filter(([name]) => !name.startsWith(":client-"));
  return Buffer.concat([
    Buffer.from(JSON.stringify(sent.map(([name, value]) => `${name}: ${value}`).sort())),
    request,
  ]);
}

async function startOurs() {
  const call = async (request, metadata) => () => describeCall(metadata, request);
  const service = new Map([["/call", { kind: "unary", call }]]);
  const listener = await listenForClients({ host: HOST, port: 0, service, logger: silentLogger });
  onTestFinished(listener.close);
  return listener.port;
}

async function startNodes() {
  const server = createServer().on("stream", async (stream, headers) => {
    const request = (await buffer(stream)).subarray(5);
    stream.respond({ "content-type": "application/grpc" }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": 0 }));
    stream.end(frame(describeCall(headers, request)));
  });
  await once(server.listen(0, HOST), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

async function converse(port, options) {
  const dice = new Dice(1);
  const session = connect(`http://${HOST}:${port}`, options);
  const metadata = [
    { every: EVERY_BYTE },
    Object.fromEntries(STATIC_NAMES.map((name) => [name, "x"])),
    { "accept-encoding": "gzip, deflate", secret: "s", [sensitiveHeaders]: ["secret"] },
    ...Array.from({ length: 30 }, () => ({
      [`x${dice.integer(0, 5)}`]: "v".repeat(dice.pick([1, 9, 900, 9000])),
    })),
  ];
  const calls = metadata.map(async (headers) => {
    const call = new RawCall(session, "/call", { ":authority": "a", ...headers });
    call.stream.end(frame(Buffer.alloc(dice.magnitude(1, 400_000), "abcdefg")));
    return { ...(await call.ended), answer: Buffer.concat(call.messages).toString("latin1") };
  });
  return Promise.all(calls).finally(() => session.destroy());
}

test.each([
  {},
  { paddingStrategy: 1, maxDeflateDynamicTableSize: 200 },
  { settings: { headerTableSize: 0, initialWindowSize: 3000, maxFrameSize: 100_000 } },
])("with the options %j", async (options) => {
  const expected = await converse(await startNodes(), options);
  expect(new Set(expected.map(({ status }) => status))).toEqual(new Set([0]));
  expect(await converse(await startOurs(), options)).toEqual(expected);
});
