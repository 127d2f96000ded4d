import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { present } from "../../base/assert.js";
import { CODECS } from "../generated/codecs.js";
import type { Codec } from "./codec.js";

/** For code that starts from a descriptor. Importing this loads every codec. */
export function codecOf<Schema extends DescMessage>(
  schema: Schema,
): Codec<MessageShape<Schema>, MessageInitShape<Schema>> {
  const found = present(CODECS.get(schema.typeName), "every message has a codec");
  // The codec and the descriptor were generated from the same message.
  return found as Codec<MessageShape<Schema>, MessageInitShape<Schema>>;
}
