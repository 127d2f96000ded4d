import type { IncomingMessage } from "node:http";
import { DEPTH_MAX, nestsTooDeep } from "../../base/nesting.js";
import { readBody } from "../../net/body.js";
import { CuratorError } from "../errors.js";
import { isObject } from "../options.js";

export async function readText(message: IncomingMessage, maxBytes: number): Promise<string> {
  const body = await readBody(message, maxBytes).catch(() => {
    throw new CuratorError("invalid", "the connection closed within the body");
  });
  if (!body) throw new CuratorError("too-large", `the body is over ${maxBytes} bytes, which is the most`);
  return body.toString();
}

export function parseObject(body: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(body);
    if (isObject(value) && !nestsTooDeep(value)) return value;
  } catch {
    // Refused below.
  }
  throw new CuratorError("invalid", `the body must be a JSON object, nested at most ${DEPTH_MAX} deep`);
}
