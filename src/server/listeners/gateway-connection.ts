import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { DescMethod } from "@bufbuild/protobuf";
import { GatewayCall, type ResponseWriter } from "../../api/etcd/gateway/call.js";
import { readRequests } from "../../api/etcd/gateway/requests.js";
import type { Pacer } from "../../api/pacer.js";
import type { Metadata, Service } from "../../api/service.js";
import { countRefusal } from "../../base/refusals.js";
import { VERSION } from "../../base/version.js";
import { readBody } from "../../net/body.js";
import { GrpcError, Status } from "../../net/grpc.js";
import { etcdError } from "../../protocol/etcd-errors.js";
import type { ClientLimits } from "./grpc/limits.js";

const HEADERS = {
  "content-type": "application/json",
  "x-content-type-options": "nosniff",
  "tenure-version": VERSION,
};
/** Room for the largest message in base64, with the JSON around it. */
export const BODY_PER_MESSAGE_BYTE = 1.5;
/** What keeping a chunk costs beside its bytes. A client may send many small ones. */
const OVERHEAD_BYTES = 256;
/** What an open call costs. Node reads on while a client pipelines calls that are never answered. */
const CALL_BYTES = 8192;

/** The gateway's calls on one socket. There are several at once only if the client pipelines. */
export class GatewayConnection {
  /** Bodies of open calls, and responses that the client has not taken. */
  heldBytes = 0;
  readonly #calls = new Map<GatewayCall, ServerResponse>();

  constructor(
    readonly socket: Socket,
    private readonly service: Service,
    private readonly limits: ClientLimits,
    private readonly pacer: Pacer,
    private readonly onHeld: (changeBytes: number) => void,
  ) {
    // A watch may be silent for good, so only probes show that its client's machine is gone.
    socket.setKeepAlive(true, limits.arrivalMaxMs);
    socket.on("close", () => this.close());
  }

  serve(rpc: DescMethod, request: IncomingMessage, response: ServerResponse, metadata: Metadata): void {
    let ended = false;
    let weight = CALL_BYTES;
    const writer: ResponseWriter = {
      write: (line) => {
        if (!response.headersSent) response.writeHead(200, HEADERS);
        return response.write(line, this.#holdUntilSent(line));
      },
      end: (status, text) => {
        ended = true;
        this.#calls.delete(call);
        this.#hold(-weight);
        if (!response.headersSent) {
          response.writeHead(status, { ...HEADERS, "content-length": Buffer.byteLength(text) });
        }
        response.end(text, this.#holdUntilSent(text));
      },
    };
    const call = new GatewayCall(rpc, writer, this.pacer);
    this.#calls.set(call, response);
    this.#hold(CALL_BYTES);
    response.on("drain", () => call.drained());

    const { messageMaxBytes } = this.limits;
    const bodyMaxBytes = messageMaxBytes * BODY_PER_MESSAGE_BYTE;
    request.on("data", (chunk: Buffer) => {
      if (ended) return;
      weight += chunk.length + OVERHEAD_BYTES;
      this.#hold(chunk.length + OVERHEAD_BYTES);
    });
    const start = (body: Buffer | undefined): void => {
      if (body) call.start(this.service, () => readRequests(rpc, `${body}`, messageMaxBytes), metadata);
      else call.refuse(tooLong(bodyMaxBytes));
    };
    // A body is cut short only when its socket closes, which ends the call.
    readBody(request, bodyMaxBytes).then(start, () => {});
  }

  /** Ends the streams, and closes the socket after the last answer. */
  stop(): void {
    for (const [call, response] of this.#calls) {
      response.on("finish", () => this.socket.destroySoon());
      if (call.lasting) call.end(etcdError("stopped"));
    }
  }

  close(): void {
    for (const call of this.#calls.keys()) call.close();
    this.#calls.clear();
    this.socket.destroy();
  }

  /** One response counts for only so much, so that a single large one is never taken for a flood. */
  #holdUntilSent(text: string | Uint8Array): () => void {
    const weight = Math.min(text.length, this.limits.unsentMaxBytes) + OVERHEAD_BYTES;
    this.#hold(weight);
    return () => this.#hold(-weight);
  }

  #hold(changeBytes: number): void {
    this.heldBytes += changeBytes;
    this.onHeld(changeBytes);
  }
}

function tooLong(maxBytes: number): GrpcError {
  countRefusal("request_size");
  const text = `grpc: received message larger than max (a body of over ${maxBytes} bytes)`;
  return new GrpcError(Status.RESOURCE_EXHAUSTED, text);
}
