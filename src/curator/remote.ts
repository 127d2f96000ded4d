import type { ClientRequest, IncomingMessage } from "node:http";
import type { Clock } from "../base/clock.js";
import { formatDuration } from "../base/duration.js";
import { messageOf, OptionError } from "../base/errors.js";
import type { HttpClient } from "../net/http-client.js";
import { Certificates } from "../net/tls/certificates.js";
import type { Pem } from "./api.js";
import { CuratorError, type ErrorKind, STATUS } from "./errors.js";
import { parseObject, readText } from "./http/body.js";
import { createHttpClient } from "./http/client.js";
import { isObject, parseOrigin } from "./options.js";
import type { Message } from "./proof.js";

const ANSWER_MAX_BYTES = 64 * 1024 * 1024;

export interface RemoteRequest extends Message {
  readonly authorization: string | undefined;
  readonly limitMs: number;
}

export function parseCopies(urls: string | readonly string[]): string[] {
  const items = [urls].flat().flatMap((item) => String(item).split(","));
  if (items.length === 0) throw new OptionError("curator needs a URL, such as http://127.0.0.1:7400");
  return [...new Set(items.map((item) => parseOrigin("curator", item)))];
}

/** Gives nothing for Node's own list, which is costly to load and may never be needed. */
export async function openAuthority(ca: Pem | undefined): Promise<Certificates | undefined> {
  return ca === undefined ? undefined : Certificates.open({ ca });
}

/** The copies of a curator, as an agent or an operator calls them: one at a time, on one connection. */
export class Remote {
  readonly #http: HttpClient;
  #index: number;

  /** `start`, from 0 to 1, chooses the first copy. */
  constructor(
    private readonly clock: Clock,
    private readonly origins: readonly string[],
    private readonly certificates: Certificates | undefined,
    start = 0,
  ) {
    this.#http = createHttpClient(certificates);
    this.#index = Math.floor(start * origins.length);
  }

  get copies(): number {
    return this.origins.length;
  }

  nextCopy(): void {
    this.#index = (this.#index + 1) % this.copies;
    if (this.copies > 1) this.disconnect();
  }

  /** Fails whatever is under way. */
  disconnect(): void {
    this.#http.close();
  }

  /** Sends once. Rejects only with `CuratorError`. */
  call(outgoing: RemoteRequest): Promise<Record<string, unknown>> {
    return this.#exchange(outgoing, async (answer) => parseObject(await readText(answer, ANSWER_MAX_BYTES)));
  }

  /** As `call`, but the limit covers only the start of the answer. */
  stream(outgoing: RemoteRequest): Promise<IncomingMessage> {
    return this.#exchange(outgoing, async (answer) => answer);
  }

  #exchange<T>(outgoing: RemoteRequest, read: (answer: IncomingMessage) => Promise<T>): Promise<T> {
    const { method, path, body, authorization, limitMs } = outgoing;
    const origin = this.origins[this.#index] ?? "";
    const headers = {
      ...(authorization !== undefined && { authorization }),
      ...(body !== "" && { "content-type": "application/json" }),
    };
    let sent = false;
    const request: ClientRequest = this.#http.open(origin, { method, path, headers }, () => {
      sent = true;
      request.end(body);
    });
    const timer = this.clock.after(limitMs, () => {
      request.destroy(new Error(`nothing came in ${formatDuration(limitMs)}`));
    });
    return new Promise<T>((resolve, reject) => {
      const fail = (error: unknown): void => {
        // The authority may have been replaced. If the new one is unusable, this failure is told anyway.
        if (!sent) void this.certificates?.refresh({ kept() {} });
        const [kind, what] = sent
          ? (["unknown-outcome", "gave no usable answer"] as const)
          : (["unavailable", "cannot be reached"] as const);
        reject(new CuratorError(kind, `the curator at ${origin} ${what}: ${messageOf(error)}`));
      };
      request.on("error", fail).on("response", (answer) => {
        if (answer.statusCode === 200) read(answer).then(resolve, fail);
        else refusalOf(answer).then(reject, fail);
      });
    }).finally(() => timer.cancel());
  }
}

async function refusalOf(answer: IncomingMessage): Promise<CuratorError> {
  const body = await readText(answer, ANSWER_MAX_BYTES);
  const { error } = body.startsWith("{") ? parseObject(body) : {};
  if (!isObject(error) || typeof error.kind !== "string" || !Object.hasOwn(STATUS, error.kind)) {
    throw new Error(`status ${answer.statusCode}, and not a curator's error`);
  }
  return new CuratorError(error.kind as ErrorKind, `${error.message} (request ${error.requestId})`, {
    "www-authenticate": answer.headers["www-authenticate"] ?? "",
  });
}
