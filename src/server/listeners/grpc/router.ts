import type { Metadata, Method, Service } from "../../../api/service.js";
import { Status } from "../../../net/grpc.js";
import type { RequestHead } from "../../../net/http2/head-reader.js";
import type { EncodedField } from "../../../net/http2/header-encoder.js";
import type { Stream } from "../../../net/http2/stream.js";
import { AUTH_IS_OFF, type RemoteClient } from "../client-acceptor.js";
import { CALL_BYTES } from "./call.js";
import type { Connection, OpenCall } from "./connection.js";
import { refusalOf } from "./status.js";
import { StreamCall } from "./stream.js";
import { UnaryCall } from "./unary.js";

const CONTENT_TYPE = /^application\/grpc(?:\+proto)?(?:;|$)/;

interface Route {
  readonly head: RequestHead;
  readonly method: Method;
  readonly metadata: Metadata;
}

/** Starts the calls of one client. */
export class Router {
  /** A repeated header block gives the same head, and its calls share their metadata. */
  #last: Route | undefined;

  constructor(
    private readonly service: Service,
    private readonly client: RemoteClient,
  ) {}

  /** Returns the headers that refuse the call, if it is not started. */
  start(connection: Connection, stream: Stream<OpenCall>, head: RequestHead): EncodedField[] | undefined {
    if (!this.client.isAllowed()) return refusalOf({ status: Status.UNAVAILABLE, message: AUTH_IS_OFF });
    const route = this.#last?.head === head ? this.#last : this.#find(head);
    if (Array.isArray(route)) return route;
    this.#last = head.listBytes <= CALL_BYTES ? route : undefined;
    const { method, metadata } = route;
    const ownBytes = CALL_BYTES + head.listBytes;
    if (method.kind === "unary") new UnaryCall(stream, connection, ownBytes, method, metadata);
    else new StreamCall(stream, connection, ownBytes, method, metadata);
    return undefined;
  }

  #find(head: RequestHead): Route | EncodedField[] {
    const { ":method": verb, ":path": path, "content-type": type } = head.headers;
    if (typeof type !== "string" || !CONTENT_TYPE.test(type)) {
      const message = "grpc: content-type must be application/grpc; for anything else use HTTP/1.1";
      return refusalOf({ status: Status.INVALID_ARGUMENT, message }, 415);
    }
    if (verb !== "POST") {
      return refusalOf({ status: Status.INTERNAL, message: "grpc: the HTTP method must be POST" }, 405);
    }
    const method = this.service.get(String(path));
    if (!method) {
      return refusalOf({ status: Status.UNIMPLEMENTED, message: `unknown method ${path?.slice(0, 200)}` });
    }
    return { head, method, metadata: Object.assign(head.headers, this.client.metadata) };
  }
}
