export const MANIFEST_NAME = "manifest";
export const VOTE_NAME = "vote";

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
  return name === VOTE_NAME || /^(log-\d{16}|snapshot-\d{16}(-\d+)?)$/.test(name);
}

export function isTemporaryName(name: string): boolean {
  return /^partial-[0-9a-f]{16}-\d+$/.test(name);
}
