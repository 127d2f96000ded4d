import { create } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import {
  type Finding,
  FindingSchema,
  Finding_Outcome as Outcome,
} from "../../protocol/generated/integrity_pb.js";
import type { Membership } from "../../raft/membership.js";

/** One member's hash at the index in question. */
export interface Opinion {
  readonly id: bigint;
  readonly hash: bigint;
  /** The members that its state is a copy of. */
  readonly sources: readonly bigint[];
  /** An operator chose that it should become this copy. */
  readonly copiedByChoice: boolean;
  readonly quarantined: boolean;
  /** It knows of a dispute that has not been settled. */
  readonly disputed: boolean;
}

export interface Poll {
  readonly index: number;
  readonly opinions: readonly Opinion[];
  /** The members that are known to be quarantined, whether or not they have an opinion. */
  readonly quarantined: readonly bigint[];
  /** The operator's choice, which counts only where there is no majority. */
  readonly trusted?: bigint | undefined;
  /** An earlier choice, whose repairs are not all done. It settles no dispute, as that may be a new one. */
  readonly trustedBefore?: bigint | undefined;
}

/** Says which hash is right, if the voters' opinions are enough to tell. */
export function tally({ voters, quorum }: Pick<Membership, "voters" | "quorum">, poll: Poll): Finding {
  const index = BigInt(poll.index);
  const opinions = poll.opinions.filter(({ id }) => voters.includes(id));
  const sound = opinions.filter(({ quarantined }) => !quarantined);
  const hashes = new Set(sound.map(({ hash }) => hash));
  const decide = (hash: bigint, trusted = 0n): Finding => {
    const agreeing = opinions.filter((each) => each.hash === hash).map(({ id }) => id);
    return create(FindingSchema, { index, outcome: Outcome.MAJORITY, hash, agreeing, trusted });
  };

  for (const hash of hashes) {
    const side = sound.filter((each) => each.hash === hash);
    if (independent(side) >= quorum) return decide(hash);
    // Copies may count where they outvote nobody. Otherwise a cluster that grew from one could never agree.
    const unopposed = voters.every(
      (id) => side.some((each) => each.id === id) || poll.quarantined.includes(id),
    );
    // After a dispute, agreement may only mean that a snapshot has overwritten the other side.
    const alike = opinions.filter((each) => each.hash === hash);
    const overwritten = alike.some(({ sources, copiedByChoice }) => sources.length > 0 && !copiedByChoice);
    const settled = !overwritten || !side.some(({ disputed }) => disputed);
    if (unopposed && settled && alike.length >= quorum) return decide(hash);
    if (side.length >= quorum) mark("integrity: copies were not counted");
  }
  const trusted = poll.trusted ?? (hashes.size > 1 ? undefined : poll.trustedBefore);
  const chosen = opinions.find(({ id }) => id === trusted);
  if (chosen) return decide(chosen.hash, chosen.id);
  return create(FindingSchema, { index, outcome: hashes.size > 1 ? Outcome.DISPUTED : Outcome.TOO_FEW });
}

/** How many of these have no state in their past in common. It may count too few, and never too many. */
function independent(opinions: readonly Opinion[]): number {
  const counted = new Set<bigint>();
  let count = 0;
  for (const { id, sources } of opinions.toSorted((a, b) => a.sources.length - b.sources.length)) {
    const lineage = [id, ...sources];
    if (lineage.some((each) => counted.has(each))) continue;
    for (const each of lineage) counted.add(each);
    count++;
  }
  return count;
}
