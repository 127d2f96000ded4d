// Decoding takes time by the field, and comes before any check of who is calling. A request of a million
// empty fields is within the size limit, and would hold up heartbeats and renewals while it is decoded.
import { type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";

/** Room for the largest Txn, with every field of every operation set. */
export const FIELDS_MAX = 131_072;

/** Looks no further than it must. Throws if what it looks at is malformed. */
export function hasTooManyFields(schema: DescMessage, bytes: Uint8Array): boolean {
  return bytes.length > FIELDS_MAX && countFrom(0, schema, bytes) > FIELDS_MAX;
}

function countFrom(before: number, schema: DescMessage, bytes: Uint8Array): number {
  const reader = new BinaryReader(bytes);
  let count = before;
  while (reader.pos < reader.len && count <= FIELDS_MAX) {
    const [number, type] = reader.tag();
    const field = schema.fields.find((each) => each.number === number);
    const packed = field?.fieldKind === "list" && field.enum && type === WireType.LengthDelimited;
    // The decoder goes by the schema and not by the tag, so it could find fields in what is skipped here.
    if (type === WireType.StartGroup || (field && !packed && type !== wireTypeOf(field)))
      throw new Error(`field ${number} has the wrong wire type`);
    count++;
    if (field?.message) count = countFrom(count, field.message, reader.bytes());
    else if (packed) count += reader.bytes().length;
    else reader.skip(type);
  }
  return count;
}

/** No request has a number of fixed width. */
function wireTypeOf({ message, scalar }: DescField): WireType {
  const delimited = message || scalar === ScalarType.BYTES || scalar === ScalarType.STRING;
  return delimited ? WireType.LengthDelimited : WireType.Varint;
}
