// Makes the fixtures of a new data format: node test/formats/make.js test/formats/N
// The directory is copied from a running member, as `kill -9` would leave it, and has each kind of data both
// in its snapshot and in the log after that.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { connect } from "tenure";
import { configure } from "../../dist/server/config/config.js";
import { start } from "../../dist/server/start.js";
import { APP, askerAt, base64, pastAt, presentAt, ROOT } from "./answers.js";

const COMPACT_REVISION = 3;
const YEAR_SECONDS = 365 * 86_400;

async function open(dataDir, settings) {
  const config = configure({
    dataDir,
    listenClientUrls: "http://127.0.0.1:0",
    bcryptCost: 4,
    initialRevision: 1,
    logLevel: "warn",
  });
  const server = await start({ ...config, settings: { ...config.settings, ...settings } });
  await server.ready;
  const close = () => {
    server.stop();
    return server.ended;
  };
  return { url: server.clientUrls[0], close };
}

async function fill(url, prefix, leaseId, user) {
  const ask = await askerAt(url, user);
  const client = await connect(url, { auth: user && { user: user.name, password: user.password } });
  for (const value of ["first", "second", "третий"]) await client.kv.put(`${prefix}/text`, value);
  await client.kv.put(Buffer.from(`${prefix}/\0\xff`, "latin1"), Uint8Array.of(0, 128, 255));
  await client.kv.transaction({
    success: ["empty", "gone"].map((key) => ({ put: `${prefix}/${key}`, value: "" })),
  });
  await client.kv.delete(`${prefix}/gone`);
  await (await client.lock(`${prefix}/ended`, { id: "once", value: "10.0.0.7:80" })).release();
  await client.close();

  await ask("/v3/lease/grant", { ID: leaseId, TTL: YEAR_SECONDS });
  await ask("/v3/lock/lock", { name: base64(`${prefix}/held`), lease: leaseId });
  await ask("/v3/lease/keepalive", { ID: leaseId });

  const { ID } = await ask("/v1/session/create", { Name: prefix, TTL: "24h", LockDelay: "20s" }, "PUT");
  await ask(`/v1/kv/${prefix}/pair?flags=42`, "value", "PUT");
  await ask(`/v1/kv/${prefix}/lock?acquire=${ID}`, "holder", "PUT");
  await ask(`/v1/session/renew/${ID}`, {}, "PUT");
  return ask;
}

const output = process.argv[2];
mkdirSync(output);
const dataDir = mkdtempSync(join(tmpdir(), "tenure-format-"));
process.on("exit", () => rmSync(dataDir, { recursive: true }));

let server = await open(dataDir, {});
let ask = await fill(server.url, "snapshot", 1);
await ask("/v3/kv/compaction", { revision: COMPACT_REVISION });
await ask("/v3/auth/user/add", ROOT);
await ask("/v3/auth/role/add", { name: "root" });
await ask("/v3/auth/user/grant", { user: "root", role: "root" });
await ask("/v3/auth/enable", {});
await server.close();

server = await open(dataDir, { snapshotAfterBytes: 1 });
while (!readdirSync(dataDir).some((name) => name.startsWith("snapshot-"))) await sleep(10);
await server.close();

server = await open(dataDir, {});
ask = await fill(server.url, "log", 2, ROOT);
await ask("/v3/auth/user/add", APP);
await ask("/v3/auth/role/add", { name: "reader" });
const perm = { permType: "READ", key: base64("snapshot/"), range_end: base64("snapshot0") };
await ask("/v3/auth/role/grant", { name: "reader", perm });
await ask("/v3/auth/user/grant", { user: APP.name, role: "reader" });

const answers = { present: await presentAt(server.url), past: await pastAt(server.url, COMPACT_REVISION) };
writeFileSync(join(output, "answers.json"), `${JSON.stringify(answers, null, 2)}\n`);
cpSync(dataDir, join(output, "data"), {
  recursive: true,
  filter: (path) => !basename(path).startsWith("lock"),
});
const env = {
  ...process.env,
  TENURE_ENDPOINTS: server.url,
  TENURE_USER: ROOT.name,
  TENURE_PASSWORD: ROOT.password,
};
await promisify(execFile)(
  process.execPath,
  ["dist/cli/main.js", "snapshot", "save", join(output, "backup")],
  { env },
);
await server.close();
