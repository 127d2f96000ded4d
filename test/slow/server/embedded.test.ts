import { execFile, execFileSync } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { ServerError, serve } from "../../../dist/server/index.js";
import { until } from "../../../harness/until.js";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { call, freeUrl, get, keysUnder, pair } from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";

const ENTRY = JSON.stringify(new URL("../../../dist/server/index.js", import.meta.url));
const PROGRAM_LIMIT = { timeout: 30_000, killSignal: "SIGKILL" };
const node = (source) => [process.execPath, "--input-type=module", "--eval", source];
const run = ([program, ...args]) => promisify(execFile)(program, args, PROGRAM_LIMIT);
const fresh = () => ({
  dataDir: scratchDirectory(),
  listenClientUrls: "http://127.0.0.1:0",
  logLevel: "silent",
});

async function open(options) {
  const server = await serve(options);
  onTestFinished(server.close);
  return { ...server, url: server.endpoints };
}

test("it takes a free port, serves while the main thread is blocked, and keeps its data", async () => {
  const options = fresh();
  const server = await open(options);
  expect(server.endpoints).toMatch(/^http:\/\/127\.0\.0\.1:[1-9]\d*$/);
  const [program, ...args] = node(`console.log((await fetch("${server.url}/health")).status + "")`);
  expect(String(execFileSync(program, args, PROGRAM_LIMIT))).toBe("200\n");

  await call(server, KV.method.put, pair("key", "value"));
  await Promise.all([server.close(), server.close(), server.closed]);
  expect(await keysUnder(await open(options), "k")).toEqual(new Map([["key", "value"]]));
});

test("after close() the process exits by itself, having printed nothing", async () => {
  const source = `
    const { serve } = await import(${ENTRY});
    const server = await serve(${JSON.stringify({ ...fresh(), logLevel: undefined })});
    await fetch(server.endpoints + "/metrics");
    await server.close();`;
  expect(await run(node(source))).toEqual({ stdout: "", stderr: "" });
});

test("each failure to start is a ServerError of its kind", async () => {
  const options = fresh();
  const { endpoints } = await open(options);
  const attempts = [
    ["locked", options, "another --data-dir"],
    ["listen", { ...fresh(), listenClientUrls: endpoints }, "the port is in use"],
    ["option", { ...fresh(), port: 7 }, 'no option "port"'],
    ["option", { ...fresh(), name: () => "a" }, "plain values"],
  ];
  for (const [kind, given, cause] of attempts) {
    const error = await open(given).catch((error) => error);
    expect(error).toBeInstanceOf(ServerError);
    expect(error).toMatchObject({ kind, message: expect.stringContaining(cause) });
  }
});

test("a member that halts rejects `closed` with the cause", async () => {
  const client = JSON.stringify(new URL("../../../dist/client/index.js", import.meta.url));
  const source = `
    const server = await (await import(${ENTRY})).serve(${JSON.stringify(fresh())});
    const client = await (await import(${client})).connect(server.endpoints);
    client.kv.put("key", "x".repeat(1_000_000)).catch(() => {});
    await server.closed.catch((error) => console.log(error.name, error.message));
    await client.close();`;
  const { stdout } = await run(["sh", "-c", 'ulimit -f 512 && exec "$@"', "sh", ...node(source)]);
  expect(stdout).toMatch(/^ServerError could not .*EFBIG/);
});

test("its signal ends the wait for a quorum, and frees the ports and the directory", async () => {
  const [url, peerUrl] = [await freeUrl(), await freeUrl()];
  const alone = { ...fresh(), name: "a", listenClientUrls: url, listenPeerUrls: peerUrl };
  const waiting = { ...alone, initialCluster: `a=${peerUrl},b=${await freeUrl()}` };
  const reason = new Error("enough");
  await expect(serve({ ...waiting, signal: AbortSignal.abort(reason) })).rejects.toBe(reason);

  for (const moment of [async () => {}, () => until(() => get({ url }, "/version").catch(() => false))]) {
    const controller = new AbortController();
    const serving = serve({ ...waiting, signal: controller.signal });
    await moment().finally(() => controller.abort(reason));
    await expect(serving).rejects.toBe(reason);
  }
  expect((await open(alone)).endpoints).toBe(url);
});

test.each([null, { signal: 5 }])("serve(%j) is refused as a bad option", async (options) => {
  await expect(serve(options)).rejects.toMatchObject({ name: "ServerError", kind: "option" });
});
