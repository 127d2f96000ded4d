import { recordIn } from "../../../src/member/membership/edits.js";
import { isDamaged } from "./damage.js";
import type { Fault } from "./fault.js";

const MACHINES_MAX = 7;
const FEATURE_LEVEL_MAX = 4;

function asking(action: "remove" | "promote" | "demote"): Fault {
  return ({ world, target, caretaker }) => {
    if (action !== "promote" && isDamaged(world)) return undefined;
    if (target.formed && target.lastRun) caretaker.change(action, target.lastRun.member.id);
    return undefined;
  };
}

export const MEMBERSHIP_FAULTS: Record<string, Fault> = {
  removal: asking("remove"),
  demotion: asking("demote"),
  promotion: asking("promote"),
  "new machine"({ world, target, caretaker }) {
    if (world.machines.length >= MACHINES_MAX || world.membership.configuration === undefined)
      return undefined;
    const machine = world.addMachine(target.settings);
    machine.clockRate = target.clockRate;
    machine.release = target.release;
    caretaker.enlist(machine);
    machine.start();
    return undefined;
  },
  wipe({ world, target, caretaker, holdDown }) {
    if (!caretaker.canSpareOne || isDamaged(world)) return undefined;
    target.wipe();
    // It comes back with its old flags, unless they would found a cluster of one: nobody can stop that from afar.
    if (target.entry === "found" && target.initialCluster.length === 1) caretaker.enlist(target);
    return holdDown(target);
  },
  "new name and address"({ world, dice, target }) {
    // Two members that both move unseen can only be introduced by hand.
    const allKnown = world.machines.every(({ formed, lastRun }) => {
      const log = formed ? lastRun?.member.raft.log : undefined;
      // Only what is committed and on its disk outlasts a crash.
      if (log === undefined || log.configurations.latestIndex > Math.min(log.commitIndex, log.durableIndex))
        return false;
      return world.machines.every((other) => {
        const record = other.lastRun && recordIn(log.configurations.latest, other.lastRun.member.id);
        return record?.peerUrls.join() === other.peerUrl;
      });
    });
    if (!allKnown || isDamaged(world)) return undefined;
    target.move(`${target.name}${dice.integer(1, 999_999)}`);
    target.nonVoter = dice.chance(0.5);
    target.restart();
    return undefined;
  },
  upgrade({ world, dice, target, holdDown }) {
    const machines = dice.chance(0.5) ? [target] : world.machines;
    const level = Math.min(FEATURE_LEVEL_MAX, target.release.featureLevel + 1);
    for (const machine of machines) machine.upgrade(level);
    // All but the target take it up at their next start.
    for (const machine of machines) if (machine === target || dice.chance(0.7)) machine.stop();
    return holdDown(target);
  },
  downgrade({ target }) {
    target.upgrade(Math.max(1, target.release.featureLevel - 1));
    target.restart();
    return undefined;
  },
};
