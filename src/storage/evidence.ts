// Copies of what went wrong, for people to study. Nothing reads them back.
import { assert } from "../base/assert.js";
import { messageOf } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import { SerialQueue } from "../base/serial-queue.js";
import type { Directory } from "./directory.js";
import { type Damage, StorageError } from "./errors.js";
import { SLICE_BYTES } from "./scrub.js";

export const EVIDENCE_MAX_FILES = 8;
export const EVIDENCE_MAX_BYTES = 16 * 2 ** 20;

const NAME = /^evidence-(\d{8})-[a-z0-9.-]+$/;

export type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export class Evidence {
  readonly #directory: Directory;
  readonly #logger: Logger;
  readonly #writes = new SerialQueue();

  constructor(directory: Directory, logger: Logger) {
    this.#directory = directory;
    this.#logger = logger;
  }

  async keep(label: string, chunks: Chunks): Promise<string | undefined> {
    try {
      return await this.#writes.run(() => writeEvidence(this.#directory, label, chunks));
    } catch (error) {
      if (!(error instanceof StorageError)) throw error;
      this.#logger.warn({ label, cause: messageOf(error) }, "could not keep evidence");
      return undefined;
    }
  }

  /** Logs the damage, and keeps what there is of the file. */
  async report(damage: Damage): Promise<void> {
    const { directory, file, offset, fault } = damage;
    const exists = (await this.#directory.list()).includes(file);
    const evidence = exists ? await this.keep(file, excerpt(this.#directory, damage)) : undefined;
    this.#logger.error({ file: `${directory}/${file}`, offset, fault, evidence }, "found a damaged file");
  }

  drained(): Promise<void> {
    return this.#writes.drained();
  }
}

/** A damaged file: all of it if that fits, and else the part around the damage. */
async function* excerpt(directory: Directory, { file: name, offset }: Damage): AsyncIterable<Uint8Array> {
  const file = await directory.open(name);
  try {
    const size = await file.size();
    const start = Math.max(0, Math.min(offset - EVIDENCE_MAX_BYTES / 2, size - EVIDENCE_MAX_BYTES));
    for (let at = start; at < size; at += SLICE_BYTES) yield await file.read(at, SLICE_BYTES);
  } finally {
    await file.close();
  }
}

/** Cuts the chunks off at the bound, and drops the oldest files. Resolves to the path. */
async function writeEvidence(directory: Directory, label: string, chunks: Chunks): Promise<string> {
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
