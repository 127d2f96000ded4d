// HTTP/1.1, which every proxy in front of an API server speaks. A watch has a connection of its own.
import { X509Certificate } from "node:crypto";
import * as http from "node:http";
import * as https from "node:https";
import { codeOf, messageOf } from "../../../../base/errors.js";
import { dialFault } from "../../../../net/tls/faults.js";
import { abortable, type Signal } from "../../../signals.js";
import { type Answer, parseJson, type Request, type Transport, TransportError } from "../transport.js";
import { AddressOrder } from "./address-order.js";
import type { Credentials, Secrets } from "./credentials.js";
import type { Profile } from "./profile.js";

/** An object has at most 1.5 MiB in the store, and more as JSON. */
const ANSWER_MAX_BYTES = 8 * 1024 * 1024;
const POOL = { keepAlive: true, maxSockets: 64, maxFreeSockets: 8 };

export class HttpTransport implements Transport {
  readonly server: string;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #addresses: AddressOrder;

  constructor(
    private readonly profile: Profile,
    private readonly credentials: Credentials,
  ) {
    this.server = profile.server;
    this.#protocol = profile.server.startsWith("https:") ? https : http;
    this.#agent = new this.#protocol.Agent(POOL);
    this.#addresses = new AddressOrder(this.#agent);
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
    this.#agent.destroy();
  }

  #exchange(request: Request, { token, ...tls }: Secrets, signal: Signal): Promise<Answer> {
    const { method, path, body, fresh, onActivity } = request;
    const { serverName, insecure } = this.profile;
    const options: https.RequestOptions = {
      method,
      ...tls,
      ...(serverName && { servername: serverName }),
      rejectUnauthorized: !insecure,
      agent: onActivity ? false : this.#agent,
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
      const fail = (error: unknown): void => reject(transportError(error, tls.cert));
      const sent = this.#protocol.request(this.server + path, options);
      sent.on("error", fail);
      sent.on("response", (response) => {
        const { statusCode: status = 0, headers } = response;
        if (status < 500) this.#addresses.answered(response.socket.remoteAddress);
        const stream = status === 200 ? onActivity : undefined;
        const chunks: Buffer[] = [];
        let sizeBytes = 0;
        stream?.();
        response.on("error", fail);
        response.on("data", (chunk: Buffer) => {
          if (stream) return stream();
          chunks.push(chunk);
          sizeBytes += chunk.length;
          if (sizeBytes > ANSWER_MAX_BYTES) sent.destroy(new Error("its answer is larger than 8 MiB"));
        });
        response.on("end", () =>
          resolve({
            status,
            body: parseJson(Buffer.concat(chunks).toString()),
            date: headers.date,
            retryAfter: headers["retry-after"],
          }),
        );
      });
      sent.end(body === undefined ? undefined : JSON.stringify(body));
      return () => sent.destroy();
    });
  }

  #dropIdle(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}

function transportError(error: unknown, cert: string | undefined): TransportError {
  const fault = dialFault(error, cert ? new X509Certificate(cert) : undefined);
  const refused = fault !== undefined || codeOf(error) === "ECONNREFUSED" || codeOf(error) === "ENOTFOUND";
  // A failure on each of a name's addresses comes with a code and no message.
  return new TransportError(fault ?? (messageOf(error) || String(codeOf(error))), refused);
}
