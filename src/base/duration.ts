import { OptionError } from "./errors.js";

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d+)?|\.\d+)\s*(ms|s|m|h)\s*/g;

/** Reads `500ms`, `10s`, `10 s` or `1h30m` as milliseconds. A bare number is refused, except 0. */
export function parseDuration(text: string): number {
  const trimmed = text.trim();
  if (trimmed === "0") return 0;
  let totalMs = 0;
  const rest = trimmed.replace(PART, (_part, amount: string, unit: string) => {
    totalMs += Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
    return "";
  });
  if (trimmed === "" || rest !== "" || !(totalMs <= Number.MAX_SAFE_INTEGER)) {
    throw new OptionError(
      `${JSON.stringify(text)} is not a duration: write a number and a unit, such as 500ms, 10s, 5m or 1h30m`,
    );
  }
  return totalMs;
}

/** Writes a duration for a person to read, such as `250 ms` or `9.5 s`. */
export function formatDuration(durationMs: number): string {
  const roundedMs = Math.round(durationMs);
  return Math.abs(roundedMs) < 1000 ? `${roundedMs} ms` : `${Number((roundedMs / 1000).toFixed(2))} s`;
}
