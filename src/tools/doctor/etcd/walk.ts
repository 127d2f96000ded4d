import { messageOf } from "../../../base/errors.js";
import { GrpcError, Status } from "../../../net/grpc.js";
import { Maintenance } from "../../../protocol/generated/etcd_pb.js";
import type { Key } from "../facts.js";
import { DifferenceCounter } from "./difference-counter.js";
import type { ReachableMember } from "./discover.js";
import type { Session } from "./member-client.js";
import { FIRST_KEY, type Page, Pager } from "./pages.js";

/** How long to look for a revision that every member still has, before going on without the member furthest behind. */
const COMMON_REVISION_MAX_MS = 3000;
const COMMON_REVISION_PAUSE_MS = 20;

/** Some members, less each one that fails. */
export class ComparedMembers {
  /** By id, why it was left behind. */
  readonly skipped = new Map<string, string>();

  constructor(private readonly all: readonly ReachableMember[]) {}

  get members(): ReachableMember[] {
    return this.all.filter(({ id }) => !this.skipped.has(id));
  }

  /** Asks all at once. One that no longer has the revision, or not yet, gives no answer but stays. */
  async ask<T>(question: (member: ReachableMember) => Promise<T>): Promise<Map<string, T>> {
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
      async ({ client }) => (await client.call(Maintenance.method.status, {})).header?.revision ?? 0n,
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
  compared: ComparedMembers,
  at: bigint | "own",
): Promise<{ counter: DifferenceCounter; revision?: bigint }> {
  const counter = new DifferenceCounter();
  const pagers = new Map<string, Pager>();
  let revision = at === "own" ? 0n : at;
  let from: Key = FIRST_KEY;
  let searchEndMs: number | undefined;
  const read = ({ id, client }: ReachableMember): Promise<Page> => {
    const pager = pagers.get(id) ?? new Pager(client);
    pagers.set(id, pager);
    return pager.read(from, revision);
  };

  while (compared.members.length > 1) {
    const pages = await compared.ask(read);
    if (pages.size === compared.members.length) {
      if (pages.size < 2) break;
      const coveredTo = counter.add(pages, revision);
      if (coveredTo === undefined) return { counter, revision };
      from = `${coveredTo}\0`;
      searchEndMs = undefined;
      continue;
    }
    if (searchEndMs !== undefined) await session.pause(COMMON_REVISION_PAUSE_MS);
    searchEndMs ??= session.nowMs() + COMMON_REVISION_MAX_MS;
    const revisions = await compared.revisions();
    revision = lowest(revisions);
    if (session.nowMs() < searchEndMs) continue;
    searchEndMs = undefined;
    for (const [id, own] of revisions) {
      if (own === revision)
        compared.skipped.set(id, `its revision, ${own}, was compacted before all could be read at it`);
    }
  }
  return { counter };
}
