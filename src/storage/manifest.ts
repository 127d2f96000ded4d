// The manifest file: a line of text with the format version, a Manifest message, and a CRC of both.
import { create, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { type Manifest, ManifestSchema } from "../protocol/generated/storage_pb.js";
import { checksum } from "./bytes.js";
import type { Directory } from "./directory.js";
import { checkCounts, Damage, decoding, placed, StorageError } from "./errors.js";

/** Covers every file in the directory. */
export const FORMAT_VERSION = 1;
const FIRST_LINE = Buffer.from(`tenure data format ${FORMAT_VERSION}\n`);
const FIRST_LINE_MAX_BYTES = 32;
const CHECKSUM_BYTES = 4;

export function encodeManifest(manifest: MessageInitShape<typeof ManifestSchema>): Buffer {
  const message = toBinary(ManifestSchema, create(ManifestSchema, manifest));
  const bytes = Buffer.concat([FIRST_LINE, message, Buffer.alloc(CHECKSUM_BYTES)]);
  bytes.writeUInt32LE(checksum(bytes.subarray(0, -CHECKSUM_BYTES)), bytes.length - CHECKSUM_BYTES);
  return bytes;
}

/** Throws at what it cannot read, among the fields that Storage leaves to its user. */
export type ManifestCheck = (manifest: Manifest) => void;

export function decodeManifest(path: string, name: string, bytes: Buffer, check?: ManifestCheck): Manifest {
  const message = bytes.subarray(FIRST_LINE.length, -CHECKSUM_BYTES);
  const isOurs =
    bytes.length >= FIRST_LINE.length + CHECKSUM_BYTES &&
    checksum(message, checksum(FIRST_LINE)) === bytes.readUInt32LE(bytes.length - CHECKSUM_BYTES);
  // A later format may change all that follows its version. One changed digit is not a later format.
  const line = /^tenure data format ([1-9]\d*)\n/.exec(bytes.toString("latin1", 0, FIRST_LINE_MAX_BYTES));
  if (line === null) throw new Damage(path, name, "does not start with a format version");
  const isLater = Number(line[1]) > FORMAT_VERSION;
  if (isLater && !isOurs) {
    throw new StorageError(
      "newer-format",
      `the data directory ${path} has format ${line[1]}, and this release of Tenure reads only ` +
        `format ${FORMAT_VERSION}. Nothing was changed. Run the newer release that wrote it`,
    );
  }
  if (isLater || !isOurs) throw new Damage(path, name, "fails its checksum");
  try {
    const manifest = decoding(() => fromBinary(ManifestSchema, new Uint8Array(message)));
    const { voteSequence, commitIndex, loss, segments } = manifest;
    checkCounts(voteSequence, commitIndex, loss?.term ?? 0, segments.at(-1)?.sequence ?? 0);
    decoding(() => check?.(manifest));
    return manifest;
  } catch (error) {
    throw placed(error, path, name, FIRST_LINE.length);
  }
}

/** Reads the manifest, or the identity file, which is a manifest that lists nothing. */
export async function readManifest(
  directory: Directory,
  name: string,
  check?: ManifestCheck,
): Promise<Manifest> {
  return decodeManifest(directory.path, name, await directory.readWhole(name), check);
}
