// Changes a data directory's files and gives them good checksums again, by the layouts in docs/internals/formats.md.
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { checksum } from "../../src/storage/bytes.js";
import { decodeManifest, encodeManifest } from "../../src/storage/manifest.js";
import { MANIFEST_NAME, segmentName, snapshotName, VOTE_NAMES } from "../../src/storage/names.js";
import { decodeRecord, encodeRecord, HEADER_BYTES } from "../../src/storage/record.js";

export type Files = Map<string, Uint8Array>;
type Change = (bytes: Buffer) => Uint8Array;

const uint32 = (value: number): Buffer => Buffer.from(Uint32Array.of(value).buffer);
const read = (files: Files, name: string): Buffer => Buffer.from(files.get(name));
const manifestOf = (files: Files) => decodeManifest("", MANIFEST_NAME, read(files, MANIFEST_NAME));

/** Turns a change to a message, made in place, into one to its bytes. */
export function decoded(schema, edit): Change {
  return (bytes) => {
    const message = fromBinary(schema, new Uint8Array(bytes));
    edit(message);
    return toBinary(schema, message);
  };
}

export function forgeManifest(files: Files, change: Change): void {
  const old = read(files, MANIFEST_NAME);
  const start = old.indexOf("\n") + 1;
  const bytes = Buffer.concat([old.subarray(0, start), change(old.subarray(start, -4))]);
  files.set(MANIFEST_NAME, Buffer.concat([bytes, uint32(checksum(bytes))]));
}

/** Changes every copy of the vote: its sequence, its term and whom it is for. */
export function forgeVote(files: Files, change: Change): void {
  const image = read(files, "vote");
  const fields = Buffer.concat([change(image.subarray(4, 28))], 24);
  for (let at = 0; at < image.length; at += 4096) image.set([...uint32(checksum(fields)), ...fields], at);
  for (const name of VOTE_NAMES) files.set(name, image);
}

/** `edit` changes the list of the frames' payloads, of which the first is the preamble. */
export function forgeSnapshot(files: Files, edit: (payloads: Uint8Array[]) => void): void {
  const manifest = manifestOf(files);
  const name = snapshotName(manifest.snapshot);
  const payloads = [];
  for (let rest = read(files, name); rest.length > 0; rest = rest.subarray(8 + rest.readUInt32LE()))
    payloads.push(rest.subarray(8, 8 + rest.readUInt32LE()));
  edit(payloads);
  let chain = 0;
  const frames = payloads.flatMap((payload) => {
    chain = checksum(payload, checksum(uint32(payload.length), chain));
    return [uint32(payload.length), uint32(chain), payload];
  });
  files.set(name, Buffer.concat(frames));
  Object.assign(manifest.snapshot, { bytes: BigInt(files.get(name).length), checksum: chain });
  files.set(MANIFEST_NAME, encodeManifest(manifest));
}

/** Changes the last segment: first its batches, and then each record from its index on. */
export function forgeLog(files: Files, edit: (batches) => void, change: Change = (bytes) => bytes): void {
  const manifest = manifestOf(files);
  const listing = manifest.segments.at(-1);
  const [name, { salt }] = [segmentName(listing.sequence), listing];
  const old = read(files, name);
  const batches = [];
  for (let record = decodeRecord(old, salt, 0); record; record = decodeRecord(old, salt, record.end))
    batches.push(record.batch);
  edit(batches);
  let segment = Buffer.alloc(0);
  for (const batch of batches) {
    const sound = encodeRecord(batch, salt, 0);
    const record = Buffer.concat([sound.subarray(0, 16), change(sound.subarray(16))]);
    const header = Buffer.concat([record], HEADER_BYTES);
    const body = record.subarray(HEADER_BYTES);
    header.writeUInt32LE(checksum(body), 8);
    header.writeUInt32LE(body.length, 12);
    header.writeUInt32LE(
      checksum(header.subarray(8), (Number(salt & 0xffff_ffffn) ^ segment.length) >>> 0),
      4,
    );
    segment = Buffer.concat([segment, header, body]);
  }
  files.set(name, segment);
  listing.sealedBytes = BigInt(segment.length);
  files.set(MANIFEST_NAME, encodeManifest(manifest));
}

/** Leaves the last segment as a kill does: not sealed, and followed by this. */
export function forgeTail(files: Files, tail: Uint8Array): void {
  const manifest = manifestOf(files);
  const listing = manifest.segments.at(-1);
  const name = segmentName(listing.sequence);
  files.set(name, Buffer.concat([read(files, name).subarray(0, Number(listing.sealedBytes)), tail]));
  listing.sealedBytes = 0n;
  files.set(MANIFEST_NAME, encodeManifest(manifest));
}
