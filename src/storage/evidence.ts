// Copies of what went wrong, for people to study. Nothing reads them back.
import { assert } from "../base/assert.js";
import type { Directory } from "./directory.js";

export const EVIDENCE_MAX_FILES = 8;
export const EVIDENCE_MAX_BYTES = 16 * 2 ** 20;

const NAME = /^evidence-(\d{8})-[a-z0-9.-]+$/;

export type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

/** Cuts the chunks off at the bound, and drops the oldest files. Resolves to the path. One call at a time. */
export async function writeEvidence(directory: Directory, label: string, chunks: Chunks): Promise<string> {
  const older = (await directory.list()).filter((name) => NAME.test(name)).sort();
  const count = Number(NAME.exec(older.at(-1) ?? "")?.[1] ?? 0) + 1;
  const name = `evidence-${String(count).padStart(8, "0")}-${label}`;
  assert(NAME.test(name), "a label has only small letters, digits, dots and dashes");
  const file = await directory.create(name);
  try {
    let bytes = 0;
    for await (const chunk of chunks) {
      await file.write(bytes, chunk.subarray(0, EVIDENCE_MAX_BYTES - bytes));
      bytes += chunk.length;
      if (bytes >= EVIDENCE_MAX_BYTES) break;
    }
    await file.sync();
  } catch (error) {
    await directory.discard(name);
    throw error;
  } finally {
    await file.close();
  }
  for (const oldest of older.slice(0, 1 - EVIDENCE_MAX_FILES)) await directory.discard(oldest);
  return `${directory.path}/${name}`;
}
