// What a follower changes in the headers that it passes on.
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { requestIdOf } from "../http/reply.js";

/** Lists the tokens of the tenures that a request has been sent towards. They only rise, so it cannot loop. */
const FORWARDED = "tenure-forwarded";

/** These describe one connection. `expect` has been answered already, and trailers are not passed on. */
const HOP_BY_HOP = new Set([
  "connection",
  "expect",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

function endToEnd({ headers }: IncomingMessage): (name: string) => boolean {
  const named = headers.connection?.toLowerCase().split(/\s*,\s*/) ?? [];
  // Without its length, a body would be read as the next request. Nor may a caller strike out our own headers.
  return (name) =>
    name === "content-length" ||
    name.startsWith("tenure-") ||
    !(HOP_BY_HOP.has(name) || named.includes(name));
}

export function hopsOf({ headers }: IncomingMessage): bigint[] {
  const text = headers[FORWARDED];
  return typeof text === "string" && /^\d{1,20}(,\d{1,20})*$/.test(text) ? text.split(",").map(BigInt) : [];
}

export function requestHeaders(
  request: IncomingMessage,
  token: bigint,
  upgrade: boolean,
): OutgoingHttpHeaders {
  const { headers, socket } = request;
  const passes = endToEnd(request);
  const passed: OutgoingHttpHeaders = {};
  for (const name in headers) if (passes(name)) passed[name] = headers[name];
  if (headers["transfer-encoding"]) passed["transfer-encoding"] = headers["transfer-encoding"];
  if (upgrade) Object.assign(passed, { connection: "upgrade", upgrade: headers.upgrade });
  passed[FORWARDED] = [...hopsOf(request), token].join();
  passed["x-forwarded-for"] = [headers["x-forwarded-for"], socket.remoteAddress].filter(Boolean).join(", ");
  passed["x-request-id"] = requestIdOf(request);
  return passed;
}

/** Names and values by turns, so that repeated headers stay apart. */
export function responseHeaders(answer: IncomingMessage): string[] {
  const passes = endToEnd(answer);
  return answer.rawHeaders.filter((_, index, all) => passes(all[index & ~1]?.toLowerCase() ?? ""));
}

/** The start of a response that switches protocols, as it came. */
export function switchingHead({ statusMessage, rawHeaders }: IncomingMessage): Buffer {
  const lines = rawHeaders.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`));
  return Buffer.from(`HTTP/1.1 101 ${statusMessage}\r\n${lines.join("")}\r\n`, "latin1");
}
