import type { ClientRequest, IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { Clock, Timer } from "../../base/clock.js";
import { formatDuration } from "../../base/duration.js";
import { isSecure } from "../../base/urls.js";
import type { HttpClient } from "../../net/http-client.js";
import type { Certificates } from "../../net/tls/certificates.js";
import type { Leader } from "../api.js";
import { CuratorError, quote } from "../errors.js";
import { createHttpClient } from "../http/client.js";
import { originOf } from "../options.js";
import { requestHeaders, responseHeaders, switchingHead } from "./headers.js";
import type { Exchange } from "./port.js";

export const ANSWER_MAX_MS = 60_000;
/** A leader that has just resigned may be passing the request on. One that is frozen never answers. */
export const DEPOSED_GRACE_MS = 2500;

interface ForwardedRequest {
  readonly token: bigint;
  readonly upstream: ClientRequest;
  tunnel?: Duplex;
  grace?: Timer;
}

/** Passes requests to the leader. Bodies are streamed and never kept, so nothing that was sent can be sent again. */
export class Forwarder {
  readonly #http: HttpClient;
  readonly #requests = new Set<ForwardedRequest>();

  constructor(
    private readonly clock: Clock,
    private readonly ownAddress: string,
    certificates: Certificates | undefined,
  ) {
    this.#http = createHttpClient(certificates);
  }

  get inFlight(): number {
    return this.#requests.size;
  }

  /**
   * Resolves to nothing once the answer has begun, or to the reason why nothing was sent. Rejects if the
   * request was sent and no answer came. A `quick` request is seen through even if its caller leaves: cutting it
   * would cost a connection, and a new one waits behind all the others at a leader that is already behind.
   */
  forward(
    exchange: Exchange,
    leader: Leader,
    connectMaxMs: number,
    quick: boolean,
  ): Promise<string | undefined> {
    const { request, response, head } = exchange;
    const origin = originOf(leader.address);
    const who = `the leader ${quote(leader.id)} (token ${leader.token}) at ${quote(leader.address)}`;
    if (origin === undefined) return Promise.resolve(`${who} advertises no URL`);
    if (isSecure(this.ownAddress) && !isSecure(origin)) return Promise.resolve(`${who} does not use TLS`);

    return new Promise((resolve, reject) => {
      let [sent, abandoned] = [false, false];
      let answer: IncomingMessage | undefined;
      const limit = (limitMs: number, what: string): Timer =>
        this.clock.after(limitMs, () =>
          upstream.destroy(new Error(`no ${what} in ${formatDuration(limitMs)}`)),
        );
      const headers = requestHeaders(request, leader.token, head !== undefined);
      const upstream = this.#http.open(origin, { method: request.method, path: request.url, headers }, () => {
        sent = true;
        timer.cancel();
        if (headers["transfer-encoding"]) upstream.flushHeaders();
        if (head) upstream.end();
        else request.pipe(upstream);
      });
      let timer = limit(connectMaxMs, "connection");
      const forwarded: ForwardedRequest = { token: leader.token, upstream };
      const finish = (): void => {
        timer.cancel();
        forwarded.grace?.cancel();
        this.#requests.delete(forwarded);
        response.off("close", leave);
        if (answer?.complete && upstream.writableEnded) return;
        upstream.destroy();
        if (sent && !head) request.unpipe(upstream).resume();
      };
      const leave = (): void => {
        abandoned = quick && !answer && upstream.writableEnded;
        if (!abandoned) finish();
      };
      this.#requests.add(forwarded);
      response.on("close", leave);

      upstream.on("finish", () => {
        if (!answer && !upstream.destroyed) timer = limit(ANSWER_MAX_MS, "answer");
      });
      upstream.on("error", ({ message }) => {
        if (answer) return;
        finish();
        if (!sent) return resolve(`${who} cannot be reached: ${message}`);
        const advice = "The request may or may not have taken effect, and was not sent again";
        reject(new CuratorError("unknown-outcome", `${who} did not answer: ${message}. ${advice}`));
      });
      upstream.on("response", (incoming) => {
        answer = incoming;
        timer.cancel();
        try {
          if (abandoned) incoming.on("error", finish).on("end", finish).resume();
          else relay(incoming, exchange);
          resolve(undefined);
        } catch (error) {
          reject(error);
        }
      });
      if (!head) return;
      upstream.on("upgrade", (incoming, tunnel, tunnelHead) => {
        answer = incoming;
        timer.cancel();
        forwarded.tunnel = tunnel;
        request.socket.write(Buffer.concat([switchingHead(incoming), tunnelHead]));
        tunnel.write(head);
        join(request.socket, tunnel);
        resolve(undefined);
      });
    });
  }

  /** Gives up, in a moment, on all that was sent towards any other tenure. */
  leaderIs(token: bigint | undefined): void {
    for (const forwarded of this.#requests) {
      if (forwarded.token === token) continue;
      forwarded.grace ??= this.clock.after(DEPOSED_GRACE_MS, () => {
        (forwarded.tunnel ?? forwarded.upstream).destroy(new Error("it is no longer known to lead"));
      });
    }
  }

  close(): void {
    this.#http.close();
  }
}

function relay(answer: IncomingMessage, { response }: Exchange): void {
  response.writeHead(answer.statusCode ?? 502, answer.statusMessage, responseHeaders(answer));
  if (answer.headers["content-length"] === undefined) response.flushHeaders();
  // An answer that was cut short must not look whole.
  answer.on("error", () => response.destroy()).pipe(response);
}

function join(client: Duplex, tunnel: Duplex): void {
  client.pipe(tunnel).pipe(client);
  client.on("close", () => tunnel.destroy());
  // After an orderly end, the client is still owed what is on its way.
  tunnel.on("error", () => client.destroy());
  tunnel.on("close", () => (client.writableFinished ? client.destroy() : client.end(() => client.destroy())));
}
