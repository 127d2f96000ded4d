import type { IncomingMessage } from "node:http";
import { codeOf, messageOf } from "../../../base/errors.js";
import { readBody } from "../../../net/body.js";
import { HttpClient, responseTo } from "../../../net/http-client.js";
import { Certificates } from "../../../net/tls/certificates.js";
import { handshakeCut, mayHaveArrived } from "../../../net/tls/dial.js";
import { dialFault } from "../../../net/tls/faults.js";
import type { Access } from "../../../protocol/access.js";
import { onAbort, type Signal } from "../../signals.js";
import { RELOAD_LISTENER } from "../certificate-reload.js";
import { Failure, type Request, type Response, type Transport } from "./transport.js";

const BODY_MAX_BYTES = 256 * 1024 * 1024;
const CONNECT_MAX_MS = 3000;
/** A write on a connection that the server is just closing has an unknown outcome, so this side closes first. */
const IDLE_MAX_MS = 4000;
const IDLE_MAX_SOCKETS = 16;

/** Reads the certificates, and sends nothing. */
export async function openTransport({ tls, aclToken }: Access): Promise<Transport> {
  return new Http(tls && (await Certificates.open(tls)), aclToken);
}

class Http implements Transport {
  readonly #client: HttpClient;

  constructor(
    private readonly certificates: Certificates | undefined,
    private readonly aclToken: string | undefined,
  ) {
    this.#client = new HttpClient({
      certificates,
      connectMaxMs: CONNECT_MAX_MS,
      timeout: IDLE_MAX_MS,
      maxFreeSockets: IDLE_MAX_SOCKETS,
      onDial: () => void certificates?.refresh(RELOAD_LISTENER),
    });
  }

  async send(
    origin: string,
    { method, path, body }: Request,
    signal: Signal,
    address?: string,
  ): Promise<Response> {
    if (signal.aborted) throw new Failure("unsent", "no time was left");
    const headers = this.aclToken ? { "x-consul-token": this.aclToken } : {};
    const call = this.#client.open(origin, { method, path: `/v1/${path}`, headers, address });
    const unsubscribe = onAbort(signal, () => call.destroy(new Error("no answer")));
    try {
      return await read(await responseTo(call, body));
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
    this.#client.close();
  }
}

async function read(message: IncomingMessage): Promise<Response> {
  const body = await readBody(message, BODY_MAX_BYTES);
  if (!body)
    throw new Failure("oversized", `its answer is over ${BODY_MAX_BYTES} bytes; use a longer prefix`);
  const index = String(message.headers["x-consul-index"]);
  return {
    status: message.statusCode ?? 0,
    index: /^\d+$/.test(index) ? BigInt(index) : undefined,
    body: body.toString(),
  };
}
