// HTTP/1.1, which every proxy in front of an API server speaks. A watch has a connection of its own.
import { X509Certificate } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { finished } from "node:stream/promises";
import { codeOf, messageOf } from "../../../../base/errors.js";
import { readBody } from "../../../../net/body.js";
import { HttpClient, type HttpRequest, responseTo } from "../../../../net/http-client.js";
import { dialFault } from "../../../../net/tls/faults.js";
import { abortable, type Signal } from "../../../signals.js";
import { type Answer, parseJson, type Request, type Transport, TransportError } from "../transport.js";
import { AddressOrder } from "./address-order.js";
import type { Credentials, Secrets } from "./credentials.js";
import type { Profile } from "./profile.js";

/** An object has at most 1.5 MiB in the store, and more as JSON. */
const ANSWER_MAX_BYTES = 8 * 1024 * 1024;
const POOL = { maxSockets: 64, maxFreeSockets: 8 };

export class HttpTransport implements Transport {
  readonly server: string;
  readonly #client = new HttpClient(POOL);
  readonly #addresses = new AddressOrder(this.#client.agent);

  constructor(
    private readonly profile: Profile,
    private readonly credentials: Credentials,
  ) {
    this.server = profile.server;
  }

  get silence(): string {
    return this.credentials.awaitsPlugin
      ? "the kubeconfig's credential plugin has not finished"
      : "it does not answer";
  }

  async send(request: Request, signal: Signal): Promise<Answer> {
    const secrets = await this.credentials.current();
    const answer = await this.#exchange(request, secrets, signal);
    const newer = answer.status === 401 && (await this.credentials.insteadOf(secrets));
    return newer ? this.#exchange(request, newer, signal) : answer;
  }

  close(): void {
    this.credentials.close();
    this.#client.close();
  }

  #exchange(request: Request, { token, ...tls }: Secrets, signal: Signal): Promise<Answer> {
    const { method, path, body, fresh, onActivity } = request;
    const { serverName, insecure } = this.profile;
    // The server's URL may have a path of its own.
    const url = new URL(this.server + path);
    const outgoing: HttpRequest = {
      method,
      path: url.pathname + url.search,
      tls: { ...tls, ...(serverName && { servername: serverName }), rejectUnauthorized: !insecure },
      unpooled: onActivity !== undefined,
      lookup: this.#addresses.lookupFor(fresh === true),
      headers: {
        accept: "application/json",
        "user-agent": "tenure",
        ...(body !== undefined && { "content-type": "application/json" }),
        ...(token && { authorization: `Bearer ${token}` }),
      },
    };
    if (fresh) this.#dropIdle();
    return abortable<Answer>(signal, (resolve, reject) => {
      const call = this.#client.open(url.origin, outgoing);
      responseTo(call, body === undefined ? undefined : JSON.stringify(body))
        .then((response) => this.#read(response, onActivity))
        .then(resolve, (error) => {
          call.destroy();
          reject(transportError(error, tls.cert));
        });
      return () => call.destroy();
    });
  }

  async #read(response: IncomingMessage, onActivity: Request["onActivity"]): Promise<Answer> {
    const { statusCode: status = 0, headers } = response;
    if (status < 500) this.#addresses.answered(response.socket.remoteAddress);
    const head = { status, date: headers.date, retryAfter: headers["retry-after"] };
    if (status === 200 && onActivity) {
      onActivity();
      await finished(response.on("data", onActivity));
      return { ...head, body: undefined };
    }
    const body = await readBody(response, ANSWER_MAX_BYTES);
    if (!body) throw new Error("its answer is larger than 8 MiB");
    return { ...head, body: parseJson(body.toString()) };
  }

  #dropIdle(): void {
    for (const socket of Object.values(this.#client.agent.freeSockets).flat()) socket?.destroy();
  }
}

function transportError(error: unknown, cert: string | undefined): TransportError {
  const fault = dialFault(error, cert ? new X509Certificate(cert) : undefined);
  const refused = fault !== undefined || codeOf(error) === "ECONNREFUSED" || codeOf(error) === "ENOTFOUND";
  // A failure on each of a name's addresses comes with a code and no message.
  return new TransportError(fault ?? (messageOf(error) || String(codeOf(error))), refused);
}
