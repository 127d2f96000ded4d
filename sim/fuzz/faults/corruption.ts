import { isDeletion } from "../../../src/state/entry.js";
import { votersOf } from "../../check/membership.js";
import { alter, entriesOf, flipped, misapply } from "../../corruption.js";
import type { Run } from "../../machine.js";
import type { Fault, Strike } from "./fault.js";

/** Never two members at once, nor one that the others could not outvote. */
function victim({ world, caretaker, target }: Strike): Run | undefined {
  const { run } = target;
  const { divergence, membership } = world;
  if (!run?.member.formed || run.member.withdrawn || caretaker.calm || divergence.hopeless) return undefined;
  const alone = divergence.suspects.every((machine) => machine === target);
  const outvoted = membership.configuration && votersOf(membership.configuration).length >= 3;
  return alone && outvoted && caretaker.hasVotersToSpare ? run : undefined;
}

function misapplying(how: "skips" | "doubles"): Fault {
  return (strike) => {
    const run = victim(strike);
    if (run) misapply(strike.world, run, how, () => victim(strike) === run);
    return undefined;
  };
}

export const CORRUPTION_FAULTS: Record<string, Fault> = {
  "skipped entry": misapplying("skips"),
  "doubled entry": misapplying("doubles"),
  "changed bit in a key"(strike) {
    const { world, dice } = strike;
    const run = victim(strike);
    const entries = run ? entriesOf(run.member.state).filter((entry) => !isDeletion(entry)) : [];
    if (run === undefined || entries.length === 0) return undefined;
    const entry = dice.pick(entries);
    const changes =
      entry.value.length > 0 && dice.chance(0.8)
        ? { value: flipped(entry.value, dice.integer(0, entry.value.length - 1), dice.integer(0, 7)) }
        : { version: entry.version + 2 ** 20 };
    alter(world, run, entry, changes, `${entry.key} as of revision ${entry.modRevision}`);
    return undefined;
  },
  // Not in its TTL: a leader would then end it early, which is within the window that the promise leaves open.
  "changed bit in a lease"(strike) {
    const run = victim(strike);
    const leases = [...(run?.member.state.leases() ?? [])];
    if (run === undefined || leases.length === 0) return undefined;
    const lease = strike.dice.pick(leases);
    alter(
      strike.world,
      run,
      lease,
      { renewedIndex: lease.renewedIndex + 2 ** 30 },
      `lease ${lease.id.toString(16)}`,
    );
    return undefined;
  },
};
