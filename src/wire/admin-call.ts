import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { codeOf, messageOf } from "../base/errors.js";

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

/** Reads a body as JSON, or resolves to undefined if it is not JSON or is too large. */
export async function readJson(message: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of message.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    if (bytes > BODY_MAX_BYTES) return undefined;
    chunks.push(chunk);
  }
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    return undefined;
  }
}

/** Calls one of the routes in admin.ts: a POST if there is a body, else a GET. */
export async function callAdmin<Report>(
  origin: string,
  path: string,
  options: { readonly body?: object; readonly timeoutMs: number; readonly signal?: AbortSignal },
): Promise<Report> {
  const { body, timeoutMs, signal } = options;
  const headers = body ? { "content-type": "application/json" } : {};
  const call = request(origin + path, { method: body ? "POST" : "GET", headers, signal, agent: false });
  const timer = setTimeout(() => call.destroy(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
  let sent = false;
  call.once("finish", () => {
    sent = true;
  });
  call.on("error", () => {});
  call.end(body && JSON.stringify(body));

  let response: IncomingMessage;
  let answer: unknown;
  try {
    [response] = await once(call, "response");
    answer = await readJson(response);
  } catch (error) {
    const why = codeOf(error) ?? messageOf(error);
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
  throw new AdminError(String(kind), String(error), response.statusCode === 503);
}

function notTenure(origin: string): AdminError {
  const message = `${origin} is not the client port of a Tenure member. For etcd, use etcdctl`;
  return new AdminError("not-tenure", message, false);
}
