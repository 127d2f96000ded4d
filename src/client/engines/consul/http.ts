import { Agent, request as httpRequest, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { codeOf, messageOf } from "../../../base/errors.js";
import { isSecure } from "../../../base/urls.js";
import type { Access } from "../../../net/access.js";
import { Certificates } from "../../../net/tls/certificates.js";
import { handshakeCut, mayHaveArrived, openSocket } from "../../../net/tls/dial.js";
import { dialFault } from "../../../net/tls/faults.js";
import { onAbort, type Signal } from "../../signals.js";
import { Failure, type Request, type Response, type Transport } from "./transport.js";

const BODY_MAX_BYTES = 256 * 1024 * 1024;
const CONNECT_MAX_MS = 3000;
/** A write on a connection that the server is just closing has an unknown outcome, so this side closes first. */
const IDLE_MAX_MS = 4000;
const IDLE_MAX_SOCKETS = 16;

const RELOAD_LISTENER = {
  kept: (why: string) => process.emitWarning(`Tenure keeps the certificates that it had: ${why}`),
};

/** Reads the certificates, and sends nothing. */
export async function openTransport({ tls, aclToken }: Access): Promise<Transport> {
  return new Http(tls && (await Certificates.open(tls)), aclToken);
}

class Http implements Transport {
  readonly #agents = new Map<string, Agent>();

  constructor(
    private readonly certificates: Certificates | undefined,
    private readonly aclToken: string | undefined,
  ) {}

  async send(
    origin: string,
    { method, path, body }: Request,
    signal: Signal,
    address?: string,
  ): Promise<Response> {
    if (signal.aborted) throw new Failure("unsent", "no time was left");
    const headers = { host: new URL(origin).host, ...(this.aclToken && { "x-consul-token": this.aclToken }) };
    const call = httpRequest({
      agent: this.#agentFor(origin, address),
      method,
      path: `/v1/${path}`,
      headers,
    });
    const unsubscribe = onAbort(signal, () => call.destroy(new Error("no answer")));
    try {
      return await new Promise<IncomingMessage>((resolve, reject) => {
        call.on("error", reject).once("response", resolve).end(body);
      }).then(read);
    } catch (error) {
      const sent = mayHaveArrived(call.socket, error);
      call.destroy();
      if (error instanceof Failure) throw error;
      const fault = dialFault(error, this.certificates?.current.own) ?? handshakeCut(call.socket, error);
      if (fault && !sent) {
        // The advice is for other engines' schemes.
        throw new Failure("unsent", fault.replace("http://", "consul:// without TLS settings"));
      }
      throw new Failure(sent ? "unanswered" : "unsent", codeOf(error) ?? messageOf(error));
    } finally {
      unsubscribe();
    }
  }

  close(): void {
    for (const agent of this.#agents.values()) agent.destroy();
  }

  #agentFor(origin: string, address: string | undefined): Agent {
    const key = `${origin} ${address}`;
    // A name's addresses may change without end.
    if (!this.#agents.has(key))
      for (const [each, agent] of this.#agents) if (isUnused(agent)) this.#agents.delete(each);
    const agent =
      this.#agents.get(key) ??
      Object.assign(new Agent({ keepAlive: true, timeout: IDLE_MAX_MS, maxFreeSockets: IDLE_MAX_SOCKETS }), {
        createConnection: () => this.#dial(origin, address),
      });
    this.#agents.set(key, agent);
    return agent;
  }

  #dial(origin: string, address: string | undefined): Socket {
    void this.certificates?.refresh(RELOAD_LISTENER);
    const socket = openSocket(origin, this.certificates, { protocol: "http/1.1", address });
    const timer = setTimeout(() => socket.destroy(new Error("no connection")), CONNECT_MAX_MS);
    socket.once("close", () => clearTimeout(timer));
    return socket.once(isSecure(origin) ? "secureConnect" : "connect", () => clearTimeout(timer));
  }
}

function isUnused({ sockets, freeSockets }: Agent): boolean {
  return Object.keys({ ...sockets, ...freeSockets }).length === 0;
}

async function read(message: IncomingMessage): Promise<Response> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of message) {
    sizeBytes += chunk.length;
    if (sizeBytes > BODY_MAX_BYTES)
      throw new Failure("oversized", `its answer is over ${BODY_MAX_BYTES} bytes; use a longer prefix`);
    chunks.push(chunk);
  }
  const index = String(message.headers["x-consul-index"]);
  return {
    status: message.statusCode ?? 0,
    index: /^\d+$/.test(index) ? BigInt(index) : undefined,
    body: Buffer.concat(chunks).toString(),
  };
}
