import { formatDuration } from "../base/duration.js";
import type { EventReport, TenureReport } from "../protocol/timeline.js";
import { table } from "./table.js";

type Entries = readonly (TenureReport | EventReport)[];

/** One name's tenures, and the restores between them. */
export function tenuresText(entries: Entries, nowMs: number): string {
  const rows = entries.map((entry) =>
    entry.type === "event"
      ? [timeOf(entry.atMs), "", "", "", "", `${entry.summary}: ${entry.reason}`]
      : [
          timeOf(entry.beganMs),
          lengthOf(entry, nowMs),
          entry.ending ?? "still held",
          entry.token,
          entry.id,
          entry.value,
        ],
  );
  return table([["BEGAN", "HELD FOR", "ENDING", "TOKEN", "HOLDER", "VALUE"], ...rows]);
}

export function timelineText(entries: Entries, nowMs: number): string {
  const rows = entries.map((entry) =>
    entry.type === "event"
      ? [timeOf(entry.atMs), entry.kind, `${entry.summary}: ${entry.reason}`]
      : [timeOf(entry.endedMs ?? entry.beganMs), entry.ending ?? "still held", storyOf(entry, nowMs)],
  );
  return table([["TIME", "KIND", "WHAT"], ...rows]);
}

function storyOf(tenure: TenureReport, nowMs: number): string {
  const { id, name, token, reason } = tenure;
  const held = `${name} (token ${token}) for ${lengthOf(tenure, nowMs) || "an unknown time"}`;
  return reason === null ? `${id} has held ${held}` : `${id} held ${held}: ${reason}`;
}

function timeOf(atMs: number | null): string {
  return atMs === null ? "" : new Date(atMs).toISOString();
}

function lengthOf({ beganMs, endedMs }: TenureReport, nowMs: number): string {
  if (beganMs === null) return "";
  const lengthMs = Math.max(0, (endedMs ?? nowMs) - beganMs);
  const seconds = Math.floor(lengthMs / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (minutes === 0) return formatDuration(lengthMs);
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}
