// A bare gRPC client that checks nothing and hides nothing, so that tests can send what no real one would.
import { connect } from "node:http2";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { decodeStatusText, FrameReader, frame } from "../../src/net/grpc.js";

/** How an HTTP/2 client begins: the preface, and empty settings. */
export const PREFACE = Buffer.from("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0", "latin1");

/** One call on bytes. `ended` resolves to its status, which is undefined if the stream closed with none. */
export class RawCall {
  messages = [];
  #wake = () => {};

  constructor(session, path, headers = {}) {
    this.stream = session.request(
      { ":method": "POST", ":path": path, "content-type": "application/grpc", te: "trailers", ...headers },
      { endStream: false },
    );
    const reader = new FrameReader(2 ** 31);
    const outcome = { status: undefined, text: "" };
    const note = (fields) => {
      this.httpStatus ??= fields[":status"];
      if (!("grpc-status" in fields)) return;
      outcome.status = Number(fields["grpc-status"]);
      outcome.text = decodeStatusText(fields["grpc-message"] ?? "");
      this.stream.end();
    };
    this.stream.on("response", note).on("trailers", note);
    this.stream.on("error", () => {});
    this.stream.on("data", (chunk) => {
      this.messages.push(...reader.push(chunk));
      this.#wake();
    });
    this.ended = new Promise((resolve) => this.stream.on("close", () => resolve(outcome)));
    this.ended.then(() => {
      this.outcome = outcome;
      this.#wake();
    });
  }

  send(message) {
    return this.stream.write(frame(message));
  }

  /** The next response. Rejects if the call ends first. */
  async next() {
    while (this.messages.length === 0) {
      if (this.outcome) throw new Error(`the call ended: ${JSON.stringify(this.outcome)}`);
      await new Promise((resolve) => (this.#wake = resolve));
    }
    return this.messages.shift();
  }
}

export const pathOf = (rpc) => `/${rpc.parent.typeName}/${rpc.name}`;
export const encode = (rpc, request) => toBinary(rpc.input, create(rpc.input, request));

/** One connection. An `rpc` is a generated method, such as `KV.method.put`. The caller must `close()` it. */
export function dial(url) {
  const session = connect(url, { maxSessionMemory: 4096 });
  session.on("error", () => {});
  return {
    session,
    raw: (path, headers) => new RawCall(session, path, headers),

    /** Resolves to `{ status, text, response }`. */
    async call(rpc, request, headers) {
      const call = new RawCall(session, pathOf(rpc), headers);
      call.stream.end(frame(encode(rpc, request)));
      const outcome = await call.ended;
      return { ...outcome, response: call.messages[0] && fromBinary(rpc.output, call.messages[0]) };
    },

    open(rpc, headers) {
      const call = new RawCall(session, pathOf(rpc), headers);
      return {
        stream: call.stream,
        ended: call.ended,
        send: (request) => call.send(encode(rpc, request)),
        next: async () => fromBinary(rpc.output, await call.next()),
      };
    },

    close: () => session.destroy(),
  };
}
