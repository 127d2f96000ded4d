import type { IncomingMessage } from "node:http";
import { DEPTH_MAX, nestsTooDeep } from "../../base/nesting.js";
import { CuratorError } from "../errors.js";
import { isObject } from "../options.js";

/** Reads a whole body as text. Past the limit it rejects, and lets the rest go by unkept. */
export function readBody(message: IncomingMessage, maxBytes: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const take = (chunk: Buffer): void => {
      bytes += chunk.length;
      if (bytes <= maxBytes) return void chunks.push(chunk);
      message.off("data", take);
      reject(new CuratorError("too-large", `the body is over ${maxBytes} bytes, which is the most`));
    };
    message.on("data", take).on("end", () => resolve(Buffer.concat(chunks).toString()));
    message.on("error", () => reject(new CuratorError("invalid", "the connection closed within the body")));
  });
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
