// A bare client of the JSON gateway. A body is an object, or text that is sent as it is.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { createInterface } from "node:readline";

export const base64 = (text) => Buffer.from(text).toString("base64");

/**
 * Starts a call on a connection of its own. `next` resolves to a line, or to undefined at the end. For
 * an https:// URL, `tls` has the paths of `ca`, `cert` and `key`.
 */
export function openJson({ url, tls }, path, body = {}, headers = {}) {
  const pems = Object.fromEntries(
    Object.entries(tls ?? {}).map(([name, file]) => [name, readFileSync(file)]),
  );
  const sent = (tls ? https : http).request(`${url}/v3/${path}`, {
    method: "POST",
    agent: false,
    headers,
    ...pems,
  });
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

/** The member that all of these name as their leader, if they agree. */
export async function leaderByJson(members, tls = undefined, headers = {}) {
  const answers = await Promise.all(
    members.map(({ url }) => postJson({ url, tls }, "maintenance/status", {}, headers)),
  );
  const leads = ({ body: own }) => answers.every(({ body }) => body.leader === own.header.member_id);
  return members[answers.findIndex(leads)];
}
