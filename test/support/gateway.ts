// A bare client of the JSON gateway. A body is an object, or text that is sent as it is.
import { once } from "node:events";
import { request } from "node:http";
import { createInterface } from "node:readline";

export const base64 = (text) => Buffer.from(text).toString("base64");

/** Starts a call on a connection of its own. `next` resolves to a line, or to undefined at the end. */
export function openJson({ url }, path, body = {}, headers = {}) {
  const sent = request(`${url}/v3/${path}`, { method: "POST", agent: false, headers });
  sent.end(typeof body === "string" ? body : JSON.stringify(body));
  const response = once(sent, "response").then(([response]) => response.on("error", () => {}));
  response.catch(() => {});
  sent.on("error", () => {});
  let lines: AsyncIterator<string> | undefined;
  return {
    response,
    async next() {
      const input = await response;
      lines ??= createInterface({ input })[Symbol.asyncIterator]();
      const { value } = await lines.next();
      return value && JSON.parse(value);
    },
    close: () => void sent.destroy(),
  };
}

/** Resolves to `{ status, body }`, with the first line of the body. */
export async function postJson(server, path, body = {}, headers = {}) {
  const call = openJson(server, path, body, headers);
  try {
    return { status: (await call.response).statusCode, body: await call.next() };
  } finally {
    call.close();
  }
}
