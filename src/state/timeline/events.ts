import type { Digest } from "../digest.js";

// These decide what an entry does, so they must never change.
export const EVENTS_PER_KIND_MAX = 200;
export const EVENTS_MAX = 2000;
const TEXT_MAX_CHARACTERS = 400;

/** What befell the cluster, in words for an operator. See timeline.proto. */
export interface EventFields {
  readonly id: string;
  readonly kind: string;
  readonly member: string;
  readonly summary: string;
  readonly reason: string;
}

export interface Event extends EventFields {
  readonly sequence: number;
  readonly atMs: number;
}

/** By whole characters, as half of one would not survive a snapshot. */
function shortened(text: string): string {
  if (text.length <= TEXT_MAX_CHARACTERS) return text;
  return [...text.slice(0, 2 * TEXT_MAX_CHARACTERS)].slice(0, TEXT_MAX_CHARACTERS).join("");
}

export function eventOf(
  { id, kind, member, summary, reason }: EventFields,
  sequence: number,
  atMs: number,
): Event {
  return {
    id: shortened(id),
    kind: shortened(kind),
    member: shortened(member),
    summary: shortened(summary),
    reason: shortened(reason),
    sequence,
    atMs,
  };
}

/** Ids name terms and versions, which begin again after a restore. */
export function includes(events: readonly Event[], id: string): boolean {
  return events.findLast((event) => event.id === id || event.kind === "restore")?.id === id;
}

/** Each kind has its own allowance, so that a night of elections does not push out a repair. */
export function withEvent(events: readonly Event[], event: Event): readonly Event[] {
  const alike = events.filter(({ kind }) => kind === event.kind);
  const dropped = alike.length >= EVENTS_PER_KIND_MAX ? alike[0] : events.at(-EVENTS_MAX);
  return [...events.filter((each) => each !== dropped), event];
}

export function eventBytes({ id, kind, member, summary, reason }: EventFields): number {
  return id.length + kind.length + member.length + summary.length + reason.length;
}

export function feedEvent(digest: Digest, event: Event): void {
  digest.number(event.sequence).number(event.atMs).text(event.id).text(event.kind);
  digest.text(event.member).text(event.summary).text(event.reason);
}
