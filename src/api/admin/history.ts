import type { EventReport, HistoryReport, HistoryRequest, TenureReport } from "../../protocol/timeline.js";
import type { Access } from "../../state/auth/access.js";
import { encoded } from "../../state/text.js";
import type { Event } from "../../state/timeline/events.js";
import { spanOf, type Tenure } from "../../state/timeline/tenure.js";
import type { ApiMember } from "../member.js";
import { tenureReport } from "./tenure-reports.js";

const ENTRIES_MAX = 1000;
/** With one more entry, a page still fits in what the command reads. */
const PAGE_MAX_BYTES = 512 * 1024;
/** Tenures that one page may pass over for a user who may not read them. So a page can be short, and not the last. */
export const HIDDEN_MAX = 20_000;

/** A page of the timeline, as this member has it now. `access` is undefined while auth is off. */
export function historyReport(
  member: Pick<ApiMember, "state" | "clock">,
  access: Access | undefined,
  { name, only, before = Number.MAX_SAFE_INTEGER, limit = 100 }: HistoryRequest = {},
): HistoryReport {
  const { timeline } = member.state;
  const tenures = name === undefined ? timeline.tenuresBefore(before) : timeline.tenuresOf(encoded(name));
  const events = timeline.events.filter(({ kind }) => name === undefined || kind === "restore");
  const entries: (TenureReport | EventReport)[] = [];
  const nowMs = member.clock.wallMs();
  let [bytes, hidden] = [0, 0];
  for (const each of newestFirst(only === "event" ? [] : tenures, only === "tenure" ? [] : events)) {
    if (each.sequence >= before) continue;
    if ("layout" in each && access && !access.may("read", spanOf(each))) {
      if (++hidden < HIDDEN_MAX) continue;
      return { nowMs, entries, next: each.sequence };
    }
    const last = entries.at(-1);
    if (last && (entries.length >= Math.min(limit, ENTRIES_MAX) || bytes >= PAGE_MAX_BYTES))
      return { nowMs, entries, next: last.sequence };
    const entry = "layout" in each ? tenureReport(each) : eventReport(each);
    entries.push(entry);
    bytes += Buffer.byteLength(JSON.stringify(entry));
  }
  return { nowMs, entries, next: null };
}

/** Takes tenures newest first and events oldest first, and uses the events up. */
function* newestFirst(tenures: Iterable<Tenure>, events: Event[]): Generator<Tenure | Event> {
  for (const tenure of tenures) {
    while ((events.at(-1)?.sequence ?? 0) > tenure.sequence) yield* events.splice(-1);
    yield tenure;
  }
  yield* events.reverse();
}

function eventReport({ sequence, kind, atMs, member, summary, reason }: Event): EventReport {
  return { type: "event", sequence, kind, atMs: atMs || null, member, summary, reason };
}
