import { codeOf, messageOf } from "../base/errors.js";

export type StorageErrorKind =
  /** No space or quota is left. */
  | "full"
  /** The system failed or refused an operation. */
  | "io"
  /** Something that was durable is missing or has changed. */
  | "damaged"
  /** A later release wrote the directory. */
  | "newer-format"
  /** Another member is using the directory. */
  | "locked"
  /** The path holds something other than Tenure's data. */
  | "foreign"
  /** A restore into the directory did not finish. */
  | "unfinished-restore"
  /** The snapshot was begun from a state that has been replaced since. Nothing is wrong with the disk. */
  | "outdated"
  /** The storage was closed, or the snapshot was ended, before the call. */
  | "closed";

/** The message gives the path, the cause and the next step. */
export class StorageError extends Error {
  override readonly name = "StorageError";
  readonly kind: StorageErrorKind;

  constructor(kind: StorageErrorKind, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

const RESTORE =
  "Nothing was changed. Check the disk, and do not delete single files. If the rest of its cluster works, " +
  "replace this member. If not, use `tenure snapshot restore` with a backup or another member's directory " +
  "(see docs/storage.md)";

/** A file is not what was stored. */
export class Damage extends StorageError {
  constructor(
    readonly directory: string,
    readonly file: string,
    /** Goes on from the file's path, as in "is missing". */
    readonly fault: string,
    /** Where the first part that is wrong begins. */
    readonly offset = 0,
    advice = RESTORE,
  ) {
    super("damaged", `the data directory is damaged: ${directory}/${file} ${fault}. ${advice}`);
  }

  get summary(): string {
    return `${this.directory}/${this.file} ${this.fault}`;
  }

  advising(advice: string): Damage {
    return new Damage(this.directory, this.file, this.fault, this.offset, advice);
  }
}

/** Resolves to the damage that the reading found, if it did. */
export function orDamage<T>(reading: Promise<T>): Promise<T | Damage> {
  return reading.catch((error: unknown) => {
    if (error instanceof Damage) return error;
    throw error;
  });
}

/** Bytes pass their checksum and still make no sense, as when they were wrong in memory already. */
export class BadContent extends Error {
  override readonly name = "BadContent";
}

/** Whatever `decode` throws is the fault of the bytes. */
export function decoding<T>(decode: () => T): T {
  try {
    return decode();
  } catch (cause) {
    throw new BadContent(messageOf(cause), { cause });
  }
}

/** Counts are stored in 64 bits, and held in numbers, which are exact only up to 2^53. */
export function checkCounts(...counts: readonly (number | bigint)[]): void {
  const impossible = counts.find((count) => count > Number.MAX_SAFE_INTEGER);
  if (impossible !== undefined) throw new BadContent(`it holds the impossible count ${impossible}`);
}

/** Says where bad content lies, and leaves any other error as it is. */
export function placed(error: unknown, directory: string, file: string, offset: number): unknown {
  if (!(error instanceof BadContent)) return error;
  const damage = new Damage(directory, file, `makes no sense at byte ${offset}: ${error.message}`, offset);
  return Object.assign(damage, { cause: error });
}

const NEXT_STEPS: Readonly<Record<string, string>> = {
  ENOSPC: "The disk is full: free some space or enlarge the volume",
  EDQUOT: "The disk quota is used up: free some space or raise the quota",
  EFBIG: "Raise the limit on the size of a file (ulimit -f)",
  EACCES: "Let this user read and write the directory and its files, or choose another --data-dir",
  EPERM: "Let this user read and write the directory and its files, or choose another --data-dir",
  EROFS: "Mount the volume for writing, or choose another --data-dir",
  EMFILE: "Raise the limit on open files (ulimit -n)",
};

/** Explains a failed system call. `action` goes on from "could not". */
export function diskFailure(action: string, cause: unknown): StorageError {
  const code = codeOf(cause) ?? "";
  const nextStep = NEXT_STEPS[code] ?? "Check the disk and the kernel's log, then start the member again";
  const kind = ["ENOSPC", "EDQUOT", "EFBIG"].includes(code) ? "full" : "io";
  return new StorageError(kind, `could not ${action}: ${messageOf(cause)}. ${nextStep}`, { cause });
}
