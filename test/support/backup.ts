import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startServer, TENURE } from "../../harness/servers.js";
import { KV } from "../../src/protocol/generated/etcd_pb.js";
import { ok, run } from "./commands.js";
import { call, prepared } from "./members.js";

export const snapshot = (...args) => run(process.execPath, [TENURE, "snapshot", ...args]);

export const snapshotJson = async (...args) => JSON.parse(await ok(snapshot(...args, "--json")));

export async function startedEtcd(flags = []) {
  const etcd = await startServer("etcd", flags);
  onTestFinished(() => etcd.remove());
  return etcd;
}

/** A lone member that serves what it was restored from. */
export async function restored(source, ...flags) {
  const member = await prepared("restored");
  await ok(snapshot("restore", source, "--data-dir", member.directory.path, ...flags));
  await member.start();
  return member;
}

/** Every key, with its revisions, version and lease, and a digest for its value. */
export async function everything(member, revision = 0n) {
  const all = { key: Uint8Array.of(0), rangeEnd: Uint8Array.of(0), revision };
  const { response } = await call(member, KV.method.range, all);
  return response.kvs.map(({ key, value, createRevision, modRevision, version, lease }) =>
    [
      Buffer.from(key).toString("latin1"),
      digestOf(value),
      createRevision,
      modRevision,
      version,
      lease,
    ].join(),
  );
}

/** What would show any change to a directory. */
export function stateOf(path) {
  return [".", ...readdirSync(path)].map((name) => {
    const stats = lstatSync(join(path, name));
    return [name, stats.mtimeMs, stats.isFile() && digestOf(readFileSync(join(path, name)))];
  });
}

function digestOf(bytes) {
  return createHash("sha1").update(bytes).digest("hex");
}
