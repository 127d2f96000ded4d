import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { type CuratorError, STATUS } from "../errors.js";

/** A browser must neither keep an answer nor take it for a page. */
export const PLAIN_DATA = { "cache-control": "no-store", "x-content-type-options": "nosniff" } as const;

/** The caller's id if it is fit for a log, and otherwise a new one. It goes with the request to the leader. */
export function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers["x-request-id"];
  if (typeof given === "string" && /^[\w.:-]{1,128}$/.test(given)) return given;
  const made = randomUUID();
  headers["x-request-id"] = made;
  return made;
}

export function sendJson(response: ServerResponse, value: object, status = 200, headers: object = {}): void {
  const body = `${JSON.stringify(value)}\n`;
  response.writeHead(status, {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(body),
    ...PLAIN_DATA,
    ...headers,
  });
  response.end(body);
}

/** An answer that has begun can only be cut short. */
export function sendError(response: ServerResponse, { kind, message, headers }: CuratorError): void {
  if (response.writableEnded) return;
  if (response.headersSent) return void response.destroy();
  const requestId = requestIdOf(response.req);
  const status = STATUS[kind];
  for (const name of response.getHeaderNames()) response.removeHeader(name);
  sendJson(response, { error: { kind, message, requestId } }, status, {
    "x-request-id": requestId,
    ...((status === 503 || status === 429) && { "retry-after": "1" }),
    ...headers,
  });
}

/** The path and the query of a request. */
export function targetOf({ url = "" }: IncomingMessage): [path: string, query: string] {
  const at = url.indexOf("?");
  return at < 0 ? [url, ""] : [url.slice(0, at), url.slice(at + 1)];
}
