import { repairRoute } from "../../src/api/admin/repair.js";
import { mark } from "../../src/base/coverage.js";
import { hex } from "../../src/base/hex.js";
import { votersOf } from "../check/membership.js";
import type { World } from "../world.js";

/** Long enough for every member that can catch up by itself to have done so. */
export const ARBITER_ROUND_MS = 4000;

/**
 * The operator who runs `tenure repair --trust`, and chooses well. It acts only where the voters that are
 * right, and no copies, are too few: anywhere else the cluster must repair itself.
 */
export function arbitrate(world: World): void {
  const { time, divergence, membership, machines, timeline } = world;
  time.after(ARBITER_ROUND_MS, () => {
    if (divergence.unrepaired === undefined || divergence.hopeless) return;
    arbitrate(world);
    const leader = world.currentLeader?.run;
    const voters = membership.configuration ? votersOf(membership.configuration) : [];
    const right = machines.flatMap(({ run }) =>
      run && voters.includes(run.member.id) && !divergence.wrong(run) ? run.member : [],
    );
    const opinions = right.filter(
      (member) => (!member.withdrawn || member.inDoubt) && !member.status().integrity.copy,
    );
    const chosen = right.find(
      ({ raft }) => leader && raft.log.lastIndex >= leader.member.raft.log.base.index,
    );
    if (leader === undefined || chosen === undefined || 2 * opinions.length > voters.length) return;
    divergence.operatorChose = true;
    timeline.note(leader.machine.name, `is asked to trust ${chosen.name}`);
    leader.clock.deliver(async () => {
      const { status } = await repairRoute(leader.member)[1].answer({ member: hex(chosen.id) });
      if (status === 200) mark("divergence: the operator chose");
    });
  });
}
