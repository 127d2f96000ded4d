export const MANIFEST_NAME = "manifest";
export const IDENTITY_NAME = "identity";
/** There from the first moment of a restore until its last. */
export const RESTORING_NAME = "restore-unfinished";
export const VOTE_NAMES: readonly string[] = ["vote", "vote-twin"];

/** Enough for any safe integer, so that names sort as their numbers do. */
const DIGITS = 16;

export function segmentName(sequence: number | bigint): string {
  return `log-${String(sequence).padStart(DIGITS, "0")}`;
}

export function snapshotName({ index, generation }: { index: bigint; generation: number }): string {
  return `snapshot-${String(index).padStart(DIGITS, "0")}${generation > 0 ? `-${generation}` : ""}`;
}

export function temporaryName(id: bigint, count: number): string {
  return `partial-${id.toString(16).padStart(DIGITS, "0")}-${count}`;
}

/** The patterns are narrow because files that match may be removed, and the directory may hold others. */
export function isDataName(name: string): boolean {
  return /^(log-\d{16}|snapshot-\d{16}(-\d+)?)$/.test(name);
}

export function isOwnName(name: string): boolean {
  return isDataName(name) || [MANIFEST_NAME, IDENTITY_NAME, ...VOTE_NAMES].includes(name);
}

export function asideName(name: string): string {
  return `aside-${name}`;
}

export function isAsideName(name: string): boolean {
  const original = /^aside-(.*)$/.exec(name)?.[1];
  return original !== undefined && isOwnName(original);
}

/** That of a segment, set aside or not. 0 for any other file. */
export function sequenceIn(name: string): number {
  return Number(/^(?:aside-)?log-(\d{16})$/.exec(name)?.[1] ?? 0);
}

export function isTemporaryName(name: string): boolean {
  return /^partial-[0-9a-f]{16}-\d+$/.test(name);
}
