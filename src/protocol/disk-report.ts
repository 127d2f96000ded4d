export const DISK_RESULTS = ["sound", "damaged", "could-not-check"] as const;
export type DiskResult = (typeof DISK_RESULTS)[number];

/** What a member knows of its own files. */
export interface DiskReport {
  /** That of the latest reading, which may be the one at its start. */
  readonly result: DiskResult;
  readonly ageMs: number;
  /** The readings since it started, by result. */
  readonly counts: Readonly<Record<DiskResult, number>>;
  /** Damage took its log. It serves no client and does not vote until it has that back. */
  readonly catchingUp: boolean;
  readonly alarm: "no-majority" | "repeated-repair" | null;
}
