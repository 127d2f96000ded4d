import type { Comparison, MemberFacts } from "../facts.js";
import { laggards } from "../judge/consensus.js";
import { compare } from "./compare.js";
import type { ReachableMember } from "./discover.js";
import type { Session } from "./member-client.js";

/**
 * All can be compared only at the revision of the hindmost, which may be long past. So those that do not lag
 * are compared again among themselves, or whatever went wrong since would pass for sound.
 */
export async function compareAll(
  session: Session,
  members: readonly MemberFacts[],
  reached: readonly ReachableMember[],
): Promise<Comparison> {
  const oneVersion = new Set(members.flatMap(({ seen }) => seen?.version ?? [])).size === 1;
  const all = await compare(session, reached, oneVersion);
  const behind = laggards(members).map(({ id }) => id);
  const ahead = reached.filter(({ id }) => !behind.includes(id) && !all.skipped.has(id));
  const hasAhead = (group: readonly string[]): boolean => ahead.some(({ id }) => group.includes(id));
  const found = all.differences?.splits.some((split) => split.filter(hasAhead).length > 1);
  if (behind.length === 0 || ahead.length < 2 || found) return all;
  const { differences = all.differences, skipped } = await compare(session, ahead, oneVersion);
  return { ...all, differences, skipped: new Map([...all.skipped, ...skipped]) };
}
