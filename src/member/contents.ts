// Reads what a member keeps in Storage as plain bytes. A good checksum does not show that they can be read.
import { fromBinary } from "@bufbuild/protobuf";
import { CommandCodec } from "../protocol/generated/command_codec.js";
import type { Command } from "../protocol/generated/command_pb.js";
import { ConfigurationSchema, IdentitySchema } from "../protocol/generated/configuration_pb.js";
import { IntegrityNoteSchema } from "../protocol/generated/integrity_pb.js";
import { type Entry, EntryKind } from "../raft/durable.js";
import type { Inspection } from "../storage/recovery.js";

/** Throws at an entry that Raft could not append. Commands are left until they are applied, to decode them once. */
export function checkEntry({ kind, data }: Entry): void {
  if (kind === EntryKind.CONFIGURATION) fromBinary(ConfigurationSchema, data);
}

export const CONTENT_CHECKS: Inspection = {
  checkEntry,
  checkManifest({ identity, note }) {
    if (identity) fromBinary(IdentitySchema, identity);
    if (note) fromBinary(IntegrityNoteSchema, note);
  },
};

/** Undefined if the entry holds none that this release can decode. */
export function commandIn({ kind, data }: Entry): Command | undefined {
  try {
    return kind === EntryKind.COMMAND ? CommandCodec.decode(data) : undefined;
  } catch {
    return undefined;
  }
}
