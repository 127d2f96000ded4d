// A gRPC server that does nothing, on the transport that its argument names. It prints its port.
import { once } from "node:events";
import { createServer, type ServerHttp2Stream } from "node:http2";
import type { AddressInfo } from "node:net";
import { silentLogger } from "../src/base/logger.js";
import { PUT } from "../src/client/engines/etcd/methods.js";
import { frame } from "../src/net/grpc.js";
import { listenForClients } from "../src/server/listeners/client-listener.js";

const HOST = "127.0.0.1";
/** As long as the answer to a put. */
const RESPONSE = Buffer.alloc(28);

/** The least that gRPC allows: it does not look at the request, and keeps no account of anything. */
async function onNodeHttp2(): Promise<number> {
  const framed = frame(RESPONSE);
  const headers = { ":status": 200, "content-type": "application/grpc" };
  const options = { waitForTrailers: true, sendDate: false };
  const trailers = { "grpc-status": "0" };
  function finish(this: ServerHttp2Stream): void {
    this.sendTrailers(trailers);
  }
  function respond(this: ServerHttp2Stream): void {
    this.respond(headers, options);
    this.on("wantTrailers", finish).end(framed);
  }
  const server = createServer().on("stream", (stream) => stream.on("end", respond).resume());
  await once(server.listen(0, HOST), "listening");
  return (server.address() as AddressInfo).port;
}

async function onTenure(): Promise<number> {
  const reply = (): Uint8Array => RESPONSE;
  const listener = await listenForClients({
    host: HOST,
    port: 0,
    service: new Map([[PUT.path, { kind: "unary", call: async () => reply }]]),
    http: (_, response) => response.end(),
    logger: silentLogger,
  });
  return listener.port;
}

console.log(await (process.argv[2] === "node:http2" ? onNodeHttp2() : onTenure()));
// The input ends when the benchmark does, however it does.
process.stdin.on("end", () => process.exit()).resume();
