import { launch } from "../../support/child.js";
import { CONSUL_ENV } from "../../support/consul.js";
import { assertIsolated } from "../../support/isolated.js";
import { programPath } from "../../support/programs.js";

/** Resolves to `{ status, headers, text, json, index }`. A body that is no string is sent as JSON. */
export async function ask({ url }, method, path, body = undefined, options = {}) {
  const sent =
    body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const response = await fetch(`${url}/v1/${path}`, { method, body: sent, redirect: "manual", ...options });
  const { status, headers } = response;
  const text = await response.text();
  const json = text && headers.get("content-type") === "application/json" ? JSON.parse(text) : undefined;
  return { status, headers, text, json, index: Number(headers.get("x-consul-index")) };
}

/** Starts a shell in which `consul` is Consul's own command, aimed at this server. */
export function shell({ url }, script, { env = {}, cwd = undefined } = {}) {
  assertIsolated();
  const PATH = `${programPath("consul").replace(/\/consul$/, "")}:${env.PATH ?? process.env.PATH}`;
  const run = launch(["sh", "-ec", script], {
    cwd,
    env: { ...CONSUL_ENV, CONSUL_HTTP_ADDR: url, ...env, PATH },
  });
  return Object.assign(run, { ended: run.closed.then((code) => ({ code, output: run.output })) });
}
