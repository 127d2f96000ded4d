// The manifest file: a line of text with the format version, a Manifest message, and a CRC of both.
import { create, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { type Manifest, ManifestSchema } from "../wire/generated/storage_pb.js";
import { checksum } from "./bytes.js";
import type { Directory } from "./directory.js";
import { damaged, StorageError } from "./errors.js";
import { MANIFEST_NAME } from "./names.js";

/** Covers every file in the directory. */
const FORMAT_VERSION = 1;
const FIRST_LINE = Buffer.from(`tenure data format ${FORMAT_VERSION}\n`);
const FIRST_LINE_MAX_BYTES = 32;
const CHECKSUM_BYTES = 4;

/** Resolves when it is durable. The files that it lists, and their names, must be durable already. */
export async function writeManifest(
  directory: Directory,
  manifest: MessageInitShape<typeof ManifestSchema>,
): Promise<void> {
  const message = toBinary(ManifestSchema, create(ManifestSchema, manifest));
  const bytes = Buffer.concat([FIRST_LINE, message, Buffer.alloc(CHECKSUM_BYTES)]);
  bytes.writeUInt32LE(checksum(bytes.subarray(0, -CHECKSUM_BYTES)), bytes.length - CHECKSUM_BYTES);
  await directory.replace(MANIFEST_NAME, bytes);
  await directory.sync();
}

export async function readManifest(directory: Directory): Promise<Manifest> {
  const bytes = await directory.readWhole(MANIFEST_NAME);
  // The version comes first, because a later format may change all that follows it.
  const line = /^tenure data format ([1-9]\d*)\n/.exec(bytes.toString("latin1", 0, FIRST_LINE_MAX_BYTES));
  if (line === null) throw damaged(directory.path, MANIFEST_NAME, "does not start with a format version");
  if (Number(line[1]) > FORMAT_VERSION) {
    throw new StorageError(
      "newer-format",
      `the data directory ${directory.path} has format ${line[1]}, and this release of Tenure reads only ` +
        `format ${FORMAT_VERSION}. Nothing was changed. Run the newer release that wrote it`,
    );
  }
  const content = bytes.subarray(0, -CHECKSUM_BYTES);
  if (checksum(content) !== bytes.readUInt32LE(content.length)) {
    throw damaged(directory.path, MANIFEST_NAME, "fails its checksum");
  }
  return fromBinary(ManifestSchema, new Uint8Array(content.subarray(FIRST_LINE.length)));
}
