import type { IncomingMessage } from "node:http";
import { codeOf, messageOf } from "../base/errors.js";
import { readBody, readJson } from "../net/body.js";
import { HttpClient, responseTo } from "../net/http-client.js";
import type { Certificates } from "../net/tls/certificates.js";
import { handshakeCut, mayHaveArrived } from "../net/tls/dial.js";
import { dialFault } from "../net/tls/faults.js";
import type { Credentials } from "./access.js";

const BODY_MAX_BYTES = 1024 * 1024;

/**
 * - `unreachable`: nothing was sent.
 * - `unanswered`, `timeout`, `leader-lost`, `stopped`: a change may still take effect.
 * - `not-tenure`, or another of the member's own kinds: it was not made.
 */
export class AdminError extends Error {
  override readonly name = "AdminError";

  constructor(
    readonly kind: string,
    message: string,
    /** The member could not serve just now, as opposed to refusing. */
    readonly transient: boolean,
  ) {
    super(message);
  }
}

export interface AdminOptions {
  readonly body?: object;
  /** The answer is a string, as from /metrics. */
  readonly text?: boolean;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

interface Caller {
  readonly certificates?: Certificates | undefined;
  readonly auth?: Credentials | undefined;
}

/** Calls one of the routes in admin.ts: a POST if there is a body, else a GET. */
export async function callAdmin<Report>(
  origin: string,
  path: string,
  options: AdminOptions & Caller,
): Promise<Report> {
  const { body, timeoutMs, signal, certificates, auth } = options;
  const call = new HttpClient({ certificates }).open(origin, {
    path,
    method: body ? "POST" : "GET",
    headers: {
      ...(body && { "content-type": "application/json" }),
      ...(auth && {
        authorization: `Basic ${Buffer.from(`${auth.user}:${auth.password}`).toString("base64")}`,
      }),
    },
    signal,
    unpooled: true,
  });
  const timer = setTimeout(() => call.destroy(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);

  let response: IncomingMessage;
  let answer: unknown;
  try {
    response = await responseTo(call, body && JSON.stringify(body));
    if (options.text && response.statusCode === 200)
      return String((await readBody(response, BODY_MAX_BYTES)) ?? "") as Report;
    answer = await readJson(response, BODY_MAX_BYTES);
  } catch (error) {
    const sent = mayHaveArrived(call.socket, error);
    const fault = dialFault(error, certificates?.current.own);
    if (fault && !sent) throw new AdminError("unreachable", `${origin}: ${fault}`, false);
    const why = handshakeCut(call.socket, error) ?? codeOf(error) ?? messageOf(error);
    if (why.startsWith("HPE_")) throw notTenure(origin);
    throw new AdminError(sent ? "unanswered" : "unreachable", `${origin}: ${why}`, true);
  } finally {
    clearTimeout(timer);
    call.destroy();
  }

  if (typeof answer !== "object" || answer === null || !response.headers["tenure-version"])
    throw notTenure(origin);
  // A Tenure member answers in the shapes of admin.ts.
  if (response.statusCode === 200) return answer as Report;
  const { kind, error } = answer as Record<string, unknown>;
  if (kind === "refused") throw new AdminError(kind, `${origin}: ${error}`, false);
  throw new AdminError(String(kind), String(error), response.statusCode === 503);
}

function notTenure(origin: string): AdminError {
  const message = `${origin} is not the client port of a Tenure member. For etcd, use etcdctl`;
  return new AdminError("not-tenure", message, false);
}
