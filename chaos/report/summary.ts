import type { Journal } from "../journal.js";
import { describeTrend, LEVEL_RUN_MIN_MS, trendsOf } from "../judge/level.js";

export function clockTime(atMs: number): string {
  const seconds = Math.floor(atMs / 1000);
  return `${Math.floor(seconds / 60)}:${`${seconds % 60}`.padStart(2, "0")}`;
}

/** The verdict, what it rests on, and the findings. */
export function summaryOf(journal: Journal): string[] {
  const { options, counts, findings, verdict, leaders } = journal;
  const count = (name: keyof typeof counts): string => counts[name].toLocaleString("en-US");
  const planted = options.planted.map((bug) => `, planted: ${bug}`).join("");
  const compacted =
    counts.watchesCompacted > 0 ? `, ${count("watchesCompacted")} restarts after compaction` : "";
  return [
    `${verdict}: ${options.program}, seed ${options.seed}, ${clockTime(journal.nowMs)} min${planted}`,
    `  faults     ${count("rounds")} rounds: ${[...journal.struck].map(([kind, times]) => `${times} ${kind}`).join(", ") || "none"}`,
    `  leaders    ${new Set(leaders.map(({ text }) => text)).size} terms seen`,
    `  registers  ${count("answered")} operations answered, ${count("unknownOutcomes")} writes of unknown outcome`,
    `  watches    ${count("watchEvents")} events${compacted}`,
    `  locks      ${count("tenures")} tenures, ${count("fencedWrites")} fenced writes`,
    `  resource   ${count("resourceUses")} uses taken, ${count("staleTokens")} stale tokens refused`,
    ...levelLines(journal).map((line, position) => `  ${position === 0 ? "level" : "     "}      ${line}`),
    ...findings.map(({ weight, check, atMs, text, count }) => {
      const times = count > 1 ? ` (the first of ${count})` : "";
      return `${weight} at ${clockTime(atMs)}, ${check}${times}: ${text.replaceAll("\n", "\n    ")}`;
    }),
  ];
}

function levelLines({ samples }: Journal): string[] {
  const names = Object.keys(samples.at(-1)?.usage ?? {}).sort();
  const lines = names
    .map((name) =>
      trendsOf(name, samples).map((trend) => `${describeTrend(trend)} (${trend.level ? "level" : "grows"})`),
    )
    .filter((trends) => trends.length > 0)
    .map((trends) => trends.join("; "));
  return lines.length > 0 ? lines : [`not judged: that takes ${LEVEL_RUN_MIN_MS / 60_000} minutes`];
}
