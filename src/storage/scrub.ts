// Reads files again while they are in use. Each check rejects with the Damage that it finds.
import { asBuffer, checksum } from "./bytes.js";
import type { Directory } from "./directory.js";
import { Damage } from "./errors.js";
import { segmentName } from "./names.js";
import { bodyPromisedBy, HEADER_BYTES } from "./record.js";
import type { Segment } from "./segment.js";

/** Read and checked in one turn of the event loop. */
export const SLICE_BYTES = 256 * 1024;

/** For a small file whose whole content is in memory. */
export async function compareFile(directory: Directory, name: string, expected: Buffer): Promise<void> {
  const bytes = await directory.readWhole(name);
  if (bytes.equals(expected)) return;
  const first = expected.findIndex((byte, at) => byte !== bytes[at]);
  const offset = first === -1 ? expected.length : first;
  throw new Damage(directory.path, name, `has changed at byte ${offset}`, offset);
}

/** Checks the records that are durable now. More may be added meanwhile. */
export function checkSegment(directory: Directory, { sequence, salt, bytes }: Segment): Promise<void> {
  const name = segmentName(sequence);
  return directory.reading(name, async (file) => {
    let slice = asBuffer(new Uint8Array());
    let sliceOffset = 0;
    const readFrom = async (offset: number): Promise<void> => {
      const length = Math.min(SLICE_BYTES, bytes - offset);
      [slice, sliceOffset] = [asBuffer(await file.read(offset, length)), offset];
      if (slice.length === length) return;
      const size = await file.size();
      throw new Damage(directory.path, name, `has ${size} bytes, but ${bytes} were synced`, size);
    };

    for (let offset = 0; offset < bytes; ) {
      if (offset + HEADER_BYTES > sliceOffset + slice.length) await readFrom(offset);
      const body = bodyPromisedBy(slice.subarray(offset - sliceOffset), salt, offset);
      const end = Math.min(bytes, offset + HEADER_BYTES + (body?.bytes ?? 0));
      let sum = 0;
      for (let at = offset + HEADER_BYTES; at < end; at = sliceOffset + slice.length) {
        if (at === sliceOffset + slice.length) await readFrom(at);
        sum = checksum(slice.subarray(at - sliceOffset, end - sliceOffset), sum);
      }
      if (sum !== body?.checksum)
        throw new Damage(directory.path, name, `has a bad record at byte ${offset}`, offset);
      offset = end;
    }
  });
}
