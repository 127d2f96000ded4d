// What the fuzzers found, each as its least input.
import { expect, test } from "vitest";
import { memberPath } from "../../src/protocol/admin.js";
import { StateChunkSchema } from "../../src/protocol/generated/snapshot_pb.js";
import { ManifestSchema, SnapshotPreambleSchema } from "../../src/protocol/generated/storage_pb.js";
import { EntryKind } from "../../src/raft/durable.js";
import { get, started } from "../support/members.js";
import { readAsSurvivor, soundDirectory, startOn } from "./directory.js";
import { decoded, forgeLog, forgeManifest, forgeSnapshot, forgeTail, forgeVote } from "./forge.js";

const sound = await soundDirectory();
const JUNK = Buffer.of(0xff);
const HUGE = 2n ** 64n - 1n;

const inManifest = (fields) => (files) =>
  forgeManifest(
    files,
    decoded(ManifestSchema, (manifest) => Object.assign(manifest, fields)),
  );
const preamble = (change) => (files) =>
  forgeSnapshot(files, (payloads) => payloads.splice(0, 1, change(payloads[0])));
const inPreamble = (fields) =>
  preamble(decoded(SnapshotPreambleSchema, (message) => Object.assign(message, fields)));
const inLastEntry = (fields) => (files) =>
  forgeLog(files, (batches) => Object.assign(batches.flatMap(({ entries }) => entries).at(-1), fields));

/** In a segment that is not sealed, where a bad record could pass for a torn one. */
const inRecords = (change) => (files) => {
  forgeLog(files, () => {}, change);
  forgeTail(files, Buffer.alloc(0));
};

function inState(table, kind, fields) {
  const change = decoded(StateChunkSchema, (chunk) => {
    for (const { record } of chunk[table]) if (record.case === kind) Object.assign(record.value, fields);
  });
  return (files) =>
    forgeSnapshot(files, (payloads) => payloads.splice(1, Infinity, ...payloads.slice(1).map(change)));
}

test.each([
  ["a manifest that is none", (files) => forgeManifest(files, () => JUNK), "damaged", "damaged"],
  ["an identity that is none", inManifest({ identity: JUNK }), "damaged", "damaged"],
  ["a note that is none", inManifest({ note: JUNK }), "damaged", "damaged"],
  [
    "an empty snapshot",
    (files) => forgeSnapshot(files, (payloads) => payloads.splice(0)),
    "damaged",
    "damaged",
  ],
  ["a preamble that is none", preamble(() => JUNK), "damaged", "damaged"],
  ["a preamble with no configuration", inPreamble({ configuration: undefined }), "damaged", "damaged"],
  ["a preamble of another index", inPreamble({ index: 1n }), "damaged", "damaged"],
  [
    "a record that ends in an entry's header",
    inRecords((bytes) => Buffer.concat([bytes, JUNK])),
    "damaged",
    "damaged",
  ],
  [
    "a record that ends in an entry's data",
    inRecords((bytes) => (bytes.length > 40 ? bytes.subarray(0, -1) : bytes)),
    "damaged",
    "damaged",
  ],
  [
    "a configuration that is none",
    inLastEntry({ kind: EntryKind.CONFIGURATION, data: JUNK }),
    "damaged",
    "damaged",
  ],
  ["a command that is none", inLastEntry({ data: JUNK }), "unknown-entry", "backup"],
  ["a timer whose id is no UUID", inState("consul", "timer", { id: "no hex" }), "serves", "read"],
  ["a term that falls", inLastEntry({ term: 0 }), "damaged", "damaged"],
  ["a huge term in the log", inLastEntry({ term: 2 ** 63 }), "damaged", "damaged"],
  ["a huge term in the snapshot", inPreamble({ term: HUGE }), "damaged", "damaged"],
  [
    "a huge term in the vote",
    (files) => forgeVote(files, (bytes) => bytes.fill(0xff, 8, 16)),
    "damaged",
    "read",
  ],
  ["a huge commit index", inManifest({ commitIndex: HUGE }), "damaged", "damaged"],
  ["a huge Consul index", inState("consul", "indexes", { index: HUGE }), "damaged", "damaged"],
])("a directory with good checksums and %s", async (_, forge, atStart, atRestore) => {
  const files = new Map(sound.files);
  forge(files);
  expect([await startOn(files), await readAsSurvivor(files)]).toEqual([atStart, atRestore]);
});

// To quote it in the refusal took more stack than there is, which ended the process.
test("a member's name that is nested 5,000 deep is refused", async () => {
  const [member] = await started(1);
  const body = `{"role": "voter", "name": ${"[".repeat(5000)}${"]".repeat(5000)}}`;
  const response = await fetch(member.url + memberPath("add"), { method: "POST", body });
  expect([response.status, await response.text()]).toEqual([
    400,
    expect.stringContaining("more than 200 deep"),
  ]);
  expect(await get(member, "/health")).toMatchObject({ status: 200 });
});
