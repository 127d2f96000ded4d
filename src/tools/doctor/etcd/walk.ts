import { messageOf } from "../../../base/errors.js";
import { Maintenance } from "../../../protocol/generated/etcd_pb.js";
import { GrpcError, Status } from "../../../protocol/grpc.js";
import type { Key } from "../facts.js";
import type { Session } from "./contact.js";
import type { Reached } from "./discover.js";
import { FIRST_KEY, type Page, Pager } from "./pages.js";
import { Tally } from "./tally.js";

/** How long to look for a revision that every member still has, before going on without the hindmost. */
const CHASE_MAX_MS = 3000;
const CHASE_PAUSE_MS = 20;

/** Some members, less each one that fails. */
export class Party {
  /** By id, why it was left behind. */
  readonly skipped = new Map<string, string>();

  constructor(private readonly all: readonly Reached[]) {}

  get members(): Reached[] {
    return this.all.filter(({ id }) => !this.skipped.has(id));
  }

  /** Asks all at once. One that no longer has the revision, or not yet, gives no answer but stays. */
  async ask<T>(question: (member: Reached) => Promise<T>): Promise<Map<string, T>> {
    const answers = this.members.map(async (member): Promise<[string, T][]> => {
      try {
        return [[member.id, await question(member)]];
      } catch (error) {
        const outOfRange = error instanceof GrpcError && error.status === Status.OUT_OF_RANGE;
        if (!outOfRange) this.skipped.set(member.id, messageOf(error));
        return [];
      }
    });
    return new Map((await Promise.all(answers)).flat());
  }

  revisions(): Promise<Map<string, bigint>> {
    return this.ask(
      async ({ contact }) => (await contact.call(Maintenance.method.status, {})).header?.revision ?? 0n,
    );
  }
}

export function lowest(revisions: ReadonlyMap<string, bigint>): bigint {
  return [...revisions.values()].sort((a, b) => Number(a - b))[0] ?? 0n;
}

/**
 * Compares all keys, a page from each member at a time. When a compaction takes the revision away, it goes on
 * from the same key at a later one: all members must agree at any revision, so the pages need not share one.
 *
 * @param at A revision to start at, or "own" for each member's latest.
 */
export async function walk(
  session: Session,
  party: Party,
  at: bigint | "own",
): Promise<{ tally: Tally; revision?: bigint }> {
  const tally = new Tally();
  const pagers = new Map<string, Pager>();
  let revision = at === "own" ? 0n : at;
  let from: Key = FIRST_KEY;
  let chaseEndMs: number | undefined;
  const read = ({ id, contact }: Reached): Promise<Page> => {
    const pager = pagers.get(id) ?? new Pager(contact);
    pagers.set(id, pager);
    return pager.read(from, revision);
  };

  while (party.members.length > 1) {
    const pages = await party.ask(read);
    if (pages.size === party.members.length) {
      if (pages.size < 2) break;
      const horizon = tally.add(pages, revision);
      if (horizon === undefined) return { tally, revision };
      from = `${horizon}\0`;
      chaseEndMs = undefined;
      continue;
    }
    if (chaseEndMs !== undefined) await session.pause(CHASE_PAUSE_MS);
    chaseEndMs ??= session.nowMs() + CHASE_MAX_MS;
    const revisions = await party.revisions();
    revision = lowest(revisions);
    if (session.nowMs() < chaseEndMs) continue;
    chaseEndMs = undefined;
    for (const [id, own] of revisions) {
      if (own === revision)
        party.skipped.set(id, `its revision, ${own}, was compacted before all could be read at it`);
    }
  }
  return { tally };
}
