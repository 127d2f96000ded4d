import {
  Agent,
  type AgentOptions,
  type ClientRequest,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
} from "node:http";
import type { Socket } from "node:net";
import type { Certificates } from "./tls/certificates.js";
import { onceEstablished, openSocket, type SocketOptions } from "./tls/dial.js";

export interface HttpRequest extends Pick<SocketOptions, "address" | "lookup" | "tls"> {
  readonly method?: string | undefined;
  readonly path: string | undefined;
  readonly headers?: OutgoingHttpHeaders;
  readonly signal?: AbortSignal | undefined;
  /** On a new connection, which is not kept and which `close` does not know of. */
  readonly unpooled?: boolean;
}

/** `timeout` is how long an idle connection is kept. */
export interface HttpClientOptions extends Pick<AgentOptions, "timeout" | "maxSockets" | "maxFreeSockets"> {
  readonly certificates?: Certificates | undefined;
  readonly connectMaxMs?: number;
  /** Called before each new connection. */
  readonly onDial?: () => void;
}

/** Node hands a request's options on to its agent, these among them. */
interface Route {
  readonly poolKey: string;
  dial(): Socket;
}

/** An HTTP/1.1 client, with or without TLS. It never retries: `mayHaveArrived` tells whether that is safe. */
export class HttpClient {
  /** Holds the kept connections. */
  readonly agent: Agent;

  constructor(private readonly options: HttpClientOptions = {}) {
    const { certificates, connectMaxMs, onDial, ...pool } = options;
    this.agent = Object.assign(new Agent({ keepAlive: true, ...pool }), {
      getName: (route: Route) => route.poolKey,
      createConnection: (route: Route) => route.dial(),
    });
  }

  /** Nothing is sent until the request is written to or ended. `connected` is called once it has a connection. */
  open(origin: string, outgoing: HttpRequest, connected?: () => void): ClientRequest {
    const { method, path, headers, signal, address, tls, unpooled } = outgoing;
    const dial = (): Socket => this.#dial(origin, outgoing);
    const route: Route = { poolKey: `${origin} ${address} ${tls?.cert}`, dial };
    const call = request({
      method,
      path,
      headers: { host: headers?.host ?? new URL(origin).host, ...headers },
      signal,
      ...(unpooled ? { createConnection: dial } : { agent: this.agent, ...route }),
    });
    return connected ? call.once("socket", (socket) => onceEstablished(socket, connected)) : call;
  }

  /** Closes every pooled connection, which fails what is under way on them. The client can still be used. */
  close(): void {
    this.agent.destroy();
  }

  #dial(origin: string, { address, lookup, tls }: HttpRequest): Socket {
    const { certificates, connectMaxMs, onDial } = this.options;
    onDial?.();
    const socket = openSocket(origin, certificates, { protocol: "http/1.1", address, lookup, tls });
    if (connectMaxMs === undefined) return socket;
    const timer = setTimeout(() => socket.destroy(new Error("no connection")), connectMaxMs);
    onceEstablished(socket, () => clearTimeout(timer));
    return socket.once("close", () => clearTimeout(timer));
  }
}

/** Ends a request with this body, and resolves when the head of the answer has come. */
export function responseTo(call: ClientRequest, body?: string | Uint8Array): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => call.on("error", reject).once("response", resolve).end(body));
}
