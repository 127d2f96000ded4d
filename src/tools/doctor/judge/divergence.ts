import type { Differences, Facts, MemberFacts, ObservedState, Split, Variant } from "../facts.js";
import type { Finding } from "../report.js";
import { counted, listedKey, listOf, namesOf } from "./words.js";

/** One had applied all that the other could have, and still stood at a lower revision. Lag cannot do that. */
function parted(a: ObservedState, b: ObservedState): boolean {
  const fellShort = (low: ObservedState, high: ObservedState): boolean =>
    [high.early, high.late].some((at) => low.late.indexMin >= at.indexMax && low.late.revision < at.revision);
  return fellShort(a, b) || fellShort(b, a);
}

/** The division of the members whose revisions have parted, if any have. */
export function partedRevisions(members: readonly MemberFacts[]): Split[] {
  const groups = new Map<string, string[]>();
  for (const { id, seen } of members) {
    const rivals = members.filter(
      (other) => seen && other.seen && other.id !== id && parted(seen, other.seen),
    );
    const camp = rivals.map((rival) => rival.id).join();
    if (camp !== "") groups.set(camp, [...(groups.get(camp) ?? []), id]);
  }
  return groups.size === 0 ? [] : [[...groups.values()]];
}

/** Those that differ from a majority of all the voters. Undefined if on some point there is no such majority. */
export function oddMembers(members: readonly MemberFacts[], splits: readonly Split[]): string[] | undefined {
  const voters = members.filter(({ role }) => role === "voter");
  const odd = new Set<string>();
  for (const split of splits) {
    const majority = split.find(
      (group) => 2 * voters.filter(({ id }) => group.includes(id)).length > voters.length,
    );
    if (!majority) return undefined;
    for (const id of split.flat()) if (!majority.includes(id)) odd.add(id);
  }
  return [...odd];
}

export function* judgeDivergence(facts: Facts): Generator<Finding> {
  const { members, comparison } = facts;
  const { differences } = comparison;
  const revisionSplits = partedRevisions(members);
  if (revisionSplits.length > 0) {
    const { who, ...blamed } = blame(facts, revisionSplits);
    const positions = members.flatMap(({ name, seen }) =>
      seen ? `${name} is at revision ${seen.late.revision} with index ${seen.late.indexMin}` : [],
    );
    const message = `${who} in revision: the same log has led to different ones, so this is not lag. ${listOf(positions)}.`;
    yield { code: "revisions-differ", severity: "problem", message, ...blamed };
  }
  if (differences) {
    const { who, ...blamed } = blame(facts, differences.splits);
    const keys = differences.keys.map(({ key, variants }) => listedKey(key, detailOf(facts, variants)));
    const code = differences.basis === "history" ? "history-differs" : "keys-differ";
    yield { code, severity: "problem", message: `${who} ${extentOf(differences)}`, keys, ...blamed };
  }

  const skipped = comparison.skipped;
  for (const reason of new Set(skipped.values())) {
    const names = namesOf(
      facts,
      [...skipped.keys()].filter((id) => skipped.get(id) === reason),
    );
    yield {
      code: "not-compared",
      severity: "unknown",
      members: names,
      message: `The data of ${listOf(names)} could not be compared: ${reason}.`,
      next: "See to that cause, and run doctor again. Until then, do not count on this data being the same.",
    };
  }
}

function blame(facts: Facts, splits: readonly Split[]): { who: string; members: string[]; next: string } {
  const odd = oddMembers(facts.members, splits);
  const members = namesOf(facts, odd ?? [...new Set(splits.flat(2))]);
  const names = listOf(members);
  if (!odd) {
    const next =
      "Remove no member yet. Bring back any that is down, so that a majority can tell. Failing that, stop the " +
      "writers, copy every data directory, and choose by the keys which member is right. " +
      (facts.engine === "tenure" ? "Then `tenure repair --trust NAME`." : "Then restore from its snapshot.");
    return { members, next, who: `${names} differ, with no majority of the voters to say which is right,` };
  }
  const next =
    facts.engine === "tenure"
      ? `Tenure repairs such a member by its next scrub. Keep clients off ${names} until then, and run doctor again.`
      : `Stop ${names} and keep a copy of the data directory. Then \`etcdctl member remove\`, \`etcdctl member add\`, ` +
        "and start with an empty directory. Take no backup from there.";
  return { members, next, who: `${names} ${members.length === 1 ? "differs" : "differ"} from the majority` };
}

function extentOf({ basis, revision, count, keys }: Differences): string {
  const some = `${counted(count, "key")}${count > keys.length ? ` (the first ${keys.length} are listed)` : ""}`;
  if (basis === "present")
    return `in ${some} at revision ${revision}. All had reached it, so this is not lag.`;
  if (basis === "own")
    return `in ${some}, each at its latest revision. A key written just now may be among them.`;
  return `in history, at revision ${revision}${count > 0 ? `, in ${some}` : ""}. The present keys agree.`;
}

/** Gives only the fields that differ. If none does, the values do. */
function detailOf(facts: Facts, variants: readonly Variant[]): string {
  const fields = variants.map(({ held }) =>
    held
      ? [
          `written at revision ${held.modRevision}`,
          `created at ${held.createRevision}`,
          `version ${held.version}`,
          held.lease === 0n ? "no lease" : `lease ${held.lease.toString(16)}`,
          counted(held.valueBytes, "byte"),
        ]
      : undefined,
  );
  const shared = (field: string): boolean => fields.every((each) => each?.includes(field) ?? true);
  const texts = fields.map((each) => (each ? each.filter((field) => !shared(field)).join(", ") : "missing"));
  return variants
    .map(({ members }, index) => {
      const again = texts.indexOf(texts[index] ?? "") < index;
      const alone = fields.filter(Boolean).length === 1;
      const text = again ? "another value" : texts[index] || (alone ? "present" : "one value");
      return `${text} on ${listOf(namesOf(facts, members))}`;
    })
    .join("; ");
}
