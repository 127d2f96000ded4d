// Damaged HTTP/1.1, HTTP/2 and peer traffic, sent to the ports of a real member. No request here can name a peer.
import { once } from "node:events";
import { connect } from "node:net";
import { crc32 } from "node:zlib";
import { toJson } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { GATEWAY_ROUTES } from "../../src/api/etcd/gateway/routes.js";
import { frame } from "../../src/net/grpc.js";
import { KV } from "../../src/protocol/generated/etcd_pb.js";
import { fuzz } from "../support/fuzz.js";
import { PREFACE, pathOf } from "../support/grpc.js";
import { END_STREAM, h2, join, open, word } from "../support/http2.js";
import { call, pair, started } from "../support/members.js";
import {
  inUrl,
  mutateBytes,
  noise,
  someOf,
  times,
  wildBody,
  wildEncoding,
  wildMessage,
  wildText,
} from "./wild.js";

const CONNECTIONS_A_RUN = 40;
const KV_ROUTES = [...GATEWAY_ROUTES].filter(([, rpc]) => rpc.parent === KV);
const HEADERS = [
  ...["authorization", "x-consul-token", "grpc-metadata-token", "grpc-metadata-hasleader", "content-type"],
  ...["origin", "sec-fetch-site", "host", "expect", "upgrade", "connection", "content-length", "__proto__"],
];

function target(dice): [method: string, url: string, body: Buffer] {
  const [path, rpc] = dice.pick(KV_ROUTES);
  const text = inUrl(dice, wildText(dice)) + (dice.chance(0.2) ? dice.pick(["%", "%z", "#", "?"]) : "");
  const steps = [{ KV: { Verb: "set", Key: wildText(dice), Value: "dg==" } }];
  return dice.pick([
    ["POST", path, wildBody(dice, toJson(rpc.input, wildMessage(dice, rpc.input)))],
    [
      dice.pick(["GET", "PUT", "DELETE", "HEAD"]),
      `/v1/kv/${text}?${dice.pick(["", "raw", "keys"])}`,
      noise(dice),
    ],
    ["PUT", "/v1/txn", wildBody(dice, steps)],
    [
      dice.pick(["GET", "HEAD", "OPTIONS"]),
      `${dice.pick(["/", "//", "/ui/", "/v1/", "/v3/"])}${text}`,
      join(),
    ],
  ]);
}

function http1(dice): Buffer {
  const [method, url, body] = target(dice);
  const headers = someOf(dice, HEADERS, 0.05).map((name) => `${name}: ${inUrl(dice, wildText(dice))}\r\n`);
  const rest = dice.chance(0.7)
    ? [`content-length: ${body.length}\r\n\r\n`, body]
    : [`transfer-encoding: chunked\r\n\r\n${body.length.toString(16)}\r\n`, body, "\r\n0\r\n\r\n"];
  return join(`${method} ${url} HTTP/1.1\r\n`, headers, "host: localhost\r\n", rest);
}

function http2(dice): Buffer {
  const rpc = dice.pick(KV.methods);
  const text = () => inUrl(dice, wildText(dice));
  const metadata = someOf(dice, ["grpc-timeout", "grpc-encoding", "token", "hasleader"], 0.1);
  const head = open(
    1,
    pathOf(rpc),
    metadata.map((name) => [name, text()]),
  );
  return join(PREFACE, head, h2("DATA", END_STREAM, 1, frame(wildEncoding(dice, rpc.input))));
}

function peerFrame(dice): Buffer {
  const bytes = noise(dice, 12);
  return Buffer.from(frame(join(word(crc32(bytes)), bytes)));
}

function http2Outcome(answer: Buffer): string {
  for (let at = 0; at + 9 <= answer.length; at += 9 + answer.readUIntBE(at, 3))
    if (answer[at + 3] === 0) return "HTTP/2 data";
  return "HTTP/2 no data";
}

function http1Outcome(answer: Buffer): string {
  expect(String(answer)).not.toContain("HTTP/1.1 500");
  return /^HTTP\/1.1 \d+/.exec(String(answer))?.[0] ?? "HTTP/1.1 no answer";
}

/** Returns a way to end the connection, which resolves to all that came once the member has closed it too. */
async function send(url: string, bytes: Buffer): Promise<() => Promise<Buffer>> {
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  const chunks = [];
  const closed = new Promise((resolve) => socket.on("close", resolve));
  await once(socket, "connect");
  // A reset is a fair answer to garbage.
  socket.on("error", () => {}).on("data", (chunk) => chunks.push(chunk));
  socket.write(bytes);
  return () => {
    socket.end();
    return closed.then(() => Buffer.concat(chunks));
  };
}

test("a member outlasts whatever comes to its ports, and lets every connection go", async () => {
  const [member] = await started(1);
  const kinds = [
    { url: member.url, make: http1, judge: http1Outcome },
    { url: member.url, make: (dice) => join(times(3, () => http1(dice))), judge: http1Outcome },
    { url: member.url, make: http2, judge: http2Outcome },
    { url: member.peerUrl, make: peerFrame, judge: () => "peer" },
  ];
  const reaches = ["HTTP/1.1 200", "HTTP/1.1 400", "HTTP/1.1 404", "HTTP/2 data", "HTTP/2 no data", "peer"];
  await fuzz({ runs: 8, reaches }, async (dice, count, seed) => {
    const visits = [];
    for (const { url, make, judge } of times(CONNECTIONS_A_RUN, () => dice.pick(kinds))) {
      const bytes = dice.chance(0.65) ? make(dice) : mutateBytes(dice, make(dice));
      visits.push({ judge, end: await send(url, bytes) });
    }
    const { response } = await call(member, KV.method.put, pair("after", `${seed}`));
    for (const { judge, end } of visits) count(judge(await end()));
    expect(member.output).not.toMatch(/unexpected|^\s+at /m);
    expect(response).toHaveProperty("header");
  }).catch((error) => {
    error.message += `\nThe member's last words:\n${member.output.slice(-2000)}`;
    throw error;
  });
});
