// Durations as Go writes them, which is Consul's wire format.
const UNIT_NS = new Map(
  Object.entries({ ns: 1, us: 1e3, µs: 1e3, μs: 1e3, ms: 1e6, s: 1e9, m: 60e9, h: 3600e9 }),
);
const PART = /(\d+\.?\d*|\.\d+)([^\d.]+)/gy;
const TEXT_MAX_LENGTH = 64;

export const NS_PER_MS = 1e6;

/** In nanoseconds, or undefined if it is no duration. */
export function parseGoDuration(text: string): number | undefined {
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0;
  if (unsigned === "" || text.length > TEXT_MAX_LENGTH) return undefined;
  let totalNs = 0;
  const rest = unsigned.replace(PART, (_part, amount: string, unit: string) => {
    totalNs += Math.round(Number(amount) * (UNIT_NS.get(unit) ?? Number.NaN));
    return "";
  });
  if (rest !== "" || !(totalNs < 2 ** 63)) return undefined;
  return text.startsWith("-") ? -totalNs : totalNs;
}

export function formatGoDuration(durationMs: number): string {
  if (durationMs < 1000) return durationMs === 0 ? "0s" : `${durationMs}ms`;
  const [hours, minutes] = [Math.floor(durationMs / 3_600_000), Math.floor(durationMs / 60_000) % 60];
  return `${hours ? `${hours}h` : ""}${hours || minutes ? `${minutes}m` : ""}${(durationMs % 60_000) / 1000}s`;
}
