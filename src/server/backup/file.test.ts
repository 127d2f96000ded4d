import { createHash } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { BackupEncoder } from "../../protocol/backup.js";
import { BackupSummarySchema } from "../../protocol/generated/backup_pb.js";
import { RangeRequestSchema } from "../../protocol/generated/etcd_pb.js";
import { StateLoader } from "../../state/loader.js";
import { inMemory } from "./file.fixture.js";
import { checkBackup } from "./file.js";

const SUMMARY = create(BackupSummarySchema, { cluster: 7n, index: 9n, term: 2n, revision: 5n, source: "x" });
const CHUNKS = [Buffer.alloc(700, 1), Buffer.of(0), Buffer.from("last")];
const REFUSED = { kind: "backup" };

function encode(chunks = CHUNKS, summary = SUMMARY) {
  const encoder = new BackupEncoder();
  return Buffer.concat([...chunks.map((chunk) => encoder.add(chunk)), encoder.finish(summary)]);
}

const check = (bytes) => checkBackup(inMemory(bytes), "f");

async function chunksOf(backup) {
  const chunks = [];
  for await (const chunk of backup.chunks()) chunks.push(Buffer.from(chunk));
  return chunks;
}

test("a backup gives back its chunks and summary, and ends as etcdctl demands, at every alignment", async () => {
  for (let size = 1; size <= 520; size++) {
    const chunks = [Buffer.alloc(size, size), ...CHUNKS];
    const bytes = encode(chunks);
    expect(bytes.length % 512).toBe(32);
    const backup = await check(bytes);
    expect(backup.checksum).toBe(createHash("sha256").update(bytes.subarray(0, -32)).digest("hex"));
    expect(backup.summary).toEqual(SUMMARY);
    expect(Buffer.concat(await chunksOf(backup)).equals(Buffer.concat(chunks))).toBe(true);
  }
});

test("a backup that is cut at any byte, or that has grown, is refused", async () => {
  const bytes = encode();
  for (let length = 0; length < bytes.length; length++)
    await expect(check(bytes.subarray(0, length))).rejects.toMatchObject(REFUSED);
  for (const more of [Buffer.of(0), Buffer.alloc(512), bytes])
    await expect(check(Buffer.concat([bytes, more]))).rejects.toThrow("follow its checksum");
});

test("a flipped bit in any byte is refused", async () => {
  const dice = new Dice(1);
  const bytes = encode();
  for (let offset = 0; offset < bytes.length; offset++) {
    const altered = Buffer.from(bytes);
    altered[offset] ^= 1 << Math.floor(8 * dice.random());
    await expect(check(altered)).rejects.toMatchObject(REFUSED);
  }
});

test("a file that changes after its check fails the second reading", async () => {
  const bytes = encode();
  const backup = await check(bytes);
  encode(CHUNKS, { ...SUMMARY, revision: 6n }).copy(bytes);
  await expect(chunksOf(backup)).rejects.toThrow("changed while it was read");
});

test.each([
  ["", "it is empty"],
  ["hello", "is not a Tenure backup"],
  ["tenure backup format 2\n...", "has backup format 2"],
  [`${"\0".repeat(16)}\xed\xda\x0c\xed`, "tenure snapshot import"],
])("%j is named for what it is", (text, words) =>
  expect(check(Buffer.from(text, "latin1"))).rejects.toThrow(words),
);

test("a summary that no member could begin from is refused", async () => {
  for (const fault of [{ index: 0n }, { term: 0n }, { revision: 2n ** 53n }])
    await expect(check(encode(CHUNKS, { ...SUMMARY, ...fault }))).rejects.toThrow("summary is not valid");
});

// People keep backups for years. This one must stay readable, so never regenerate it.
const FORMAT_1 =
  "H4sIAAAAAAACAytJzSstSlVISkzOLi1QSMsvyk0sUTDkKmJgYBAS42AR+A8DjJL/2fUm9YWtfiKlyKmwloejJM5ukZBYRklJgZW+vqGRuZ4BEBpaGRsbm5sqsXP4CtxgkWA14uFiTBRgkmBSYNRiNITxmBWYtBiNjPi4GJMEWCRYQHLGBr4WjEBLGbSAmPOooobQ/WemjAJsEowKLBpMBowWjA47/3Q+XmXixRMCcTLQMj0DhlFAGfgw+YrXhZ2ro3nmFce6lnu+Z2Wcfb2R6Z/rN2OJvy9E2C4DAMBt3PMgAgAA";

test("a backup of format 1 loads", async () => {
  const backup = await check(gunzipSync(Buffer.from(FORMAT_1, "base64")));
  expect(backup.summary).toMatchObject({ revision: 4n, keys: 2n, leases: 1n, source: "Tenure 0.1.0" });
  const loader = new StateLoader();
  for (const chunk of await chunksOf(backup)) loader.add(chunk);
  const state = loader.finish();
  const all = create(RangeRequestSchema, { key: Uint8Array.of(0), rangeEnd: Uint8Array.of(0) });
  const show = ({ key, value, version, lease }) =>
    `${Buffer.from(key)}=${Buffer.from(value)} ${version} ${lease}`;
  expect(state.range(all).kvs.map(show)).toEqual(["a=2 2 0", "b=3 1 77"]);
  expect(state.lease(77n)).toMatchObject({ ttlSeconds: 600 });
});
