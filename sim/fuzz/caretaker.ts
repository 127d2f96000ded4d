import { kindOf } from "../../src/base/errors.js";
import { ChangeRefused, labelOf, move, recordIn } from "../../src/member/membership/edits.js";
import type { Configuration, MemberRecord } from "../../src/protocol/generated/configuration_pb.js";
import { addMember, changeMember } from "../admin.js";
import { votersOf } from "../check/membership.js";
import type { Machine, Run } from "../machine.js";
import type { Dice } from "../random.js";
import type { World } from "../world.js";
import { ignoreUnavailable } from "./faults/machines.js";

export const ROUND_MS = 500;

/**
 * The operator who follows the manual, so that every machine ends up a member again: one that was removed
 * or wiped joins anew, a record with no directory behind it is removed, and one that is too old is upgraded.
 */
export class Caretaker {
  /** Once the faults are over, a newcomer takes the shortest way in. */
  calm = false;
  readonly #world: World;
  readonly #dice: Dice;
  /** Until the configuration has passed this version, a request to take a vote away may still be granted. */
  #shrinkingThrough = -1n;
  readonly #shrinksUnanswered = new Set<{ readonly via: Run }>();

  constructor(world: World, dice: Dice) {
    this.#world = world;
    this.#dice = dice;
    world.halts.expected = (machine, error) => this.#halted(machine, error);
    this.#round();
  }

  /** Whether the cluster can lose one more directory for good, whatever is still in flight. */
  get canSpareOne(): boolean {
    return this.hasVotersToSpare && this.#world.divergence.suspects.length === 0;
  }

  /** The same, taking every state for right. */
  get hasVotersToSpare(): boolean {
    const { membership, machines } = this.#world;
    const committed = membership.configuration;
    if (committed === undefined || committed.members.some((record) => this.#orphaned(record))) return false;
    const pending = machines.flatMap(({ lastRun }) => lastRun?.member.raft.log.configurations.latest ?? []);
    const possible = [committed, ...pending.filter(({ version }) => version > committed.version)];
    const shrinking = this.#shrinksUnanswered.size > 0 || committed.version <= this.#shrinkingThrough;
    const formed = machines.every(({ formed, entry }) => formed || entry !== "found");
    return formed && !shrinking && possible.every((configuration) => votersOf(configuration).length >= 3);
  }

  /** What is still to do, if anything. */
  get unsettled(): string | undefined {
    const { machines, membership, currentLeader } = this.#world;
    const committed = membership.configuration;
    const leader = currentLeader?.member.raft.leadership;
    if (committed === undefined || !leader?.mayReconfigure)
      return "nobody leads and is free to change the members";
    if (this.#shrinksUnanswered.size > 0) return "a change has had no answer";
    const outside = machines.find(({ run, peerUrl }) => {
      const record = run?.member.formed ? recordIn(committed, run.member.id) : undefined;
      const silentTicks = record && leader.followers.get(record.id)?.silentTicks;
      return record?.peerUrls.join() !== peerUrl || (silentTicks ?? 0) > 4 || this.#tooOld(run, committed);
    });
    if (outside) return `${outside.name} is not a member in good standing`;
    const orphan = committed.members.find((record) => this.#orphaned(record));
    return orphan && `${labelOf(orphan)} is still a member`;
  }

  change(action: "remove" | "promote" | "demote", id: bigint): void {
    const via = this.#contact();
    if (via === undefined) return;
    const request = { via };
    if (action !== "promote") this.#shrinksUnanswered.add(request);
    void changeMember(this.#world, via, action, id).then(({ status }) => {
      if (this.#shrinksUnanswered.delete(request) && status === 503) this.#doubt();
    });
  }

  /** Gives a machine whose directory is in no cluster the flags for one of the ways in. */
  enlist(machine: Machine): void {
    const { machines } = this.#world;
    machine.entry = !this.calm && this.#dice.chance(0.4) ? "ask" : "wait";
    machine.nonVoter = this.#dice.chance(0.25);
    machine.initialCluster = machines.map(({ name, peerUrl }) => ({ name, peerUrls: [peerUrl] }));
  }

  #round(): void {
    const { time, membership, machines } = this.#world;
    time.after(ROUND_MS, () => this.#round());
    for (const request of this.#shrinksUnanswered) {
      if (request.via.machine.run !== request.via && this.#shrinksUnanswered.delete(request)) this.#doubt();
    }
    // A lone founder that a stranger has counted among its own waits for `tenure init`.
    if (this.calm && membership.configuration === undefined)
      for (const { run } of machines) run?.member.init();
    const via = this.#contact();
    if (via === undefined) return;

    for (const record of membership.configuration?.members ?? []) {
      const owner = machines.find(({ incarnation }) => incarnation === record.incarnation);
      if (this.#orphaned(record)) this.change("remove", record.id);
      else if (owner && owner.peerUrl !== record.peerUrls.join() && this.#dice.chance(0.2))
        this.#update(via, record, owner);
    }
    for (const machine of machines) {
      if (this.#stranded(machine)) {
        machine.wipe();
        this.enlist(machine);
      }
      const { entry, formed, wiped, peerUrl, initialCluster } = machine;
      if (formed || entry === "wait" || (entry === "found" && !wiped)) continue;
      const findable = machines.some(
        (other) => other.formed && initialCluster.some(({ peerUrls }) => peerUrls.includes(other.peerUrl)),
      );
      if (!findable) {
        // No member is left at any address in its flags, so nobody can tell it anything.
        this.enlist(machine);
        machine.crash();
      }
      if (entry !== "ask") continue;
      void addMember(via, {
        peerUrls: [peerUrl],
        role: this.#dice.pick(["voter", "voter", "learner", "non-voter"]),
      });
    }
  }

  /** As `etcdctl member update`, for a member that has moved and knows nobody to tell. */
  #update({ clock, member }: Run, { id }: MemberRecord, { peerUrl }: Machine): void {
    clock.deliver(() => {
      member
        .change(move(id, [peerUrl]))
        .catch((error) => error instanceof ChangeRefused || ignoreUnavailable(error));
    });
  }

  /** Returns whether the halt was right, and sees to the machine if so. */
  #halted(machine: Machine, error: unknown): boolean {
    const { membership, time } = this.#world;
    const committed = membership.configuration;
    const { incarnation, disk } = machine;
    const listed = committed?.members.some(({ id }) => id === machine.lastRun?.member.id);
    const kind = kindOf(error);
    if (kind === "removed" && !listed) {
      // Often late enough for it to be started once more, and refuse.
      time.after(this.#dice.between(0, 2 * ROUND_MS), () => {
        if (machine.disk !== disk || machine.incarnation !== incarnation) return;
        machine.wipe();
        this.enlist(machine);
      });
      return true;
    }
    if (kind === "too-old" && committed === undefined) {
      // It went back a release while founding, and is the first to have formed.
      machine.upgrade(machine.release.featureLevel + 1);
      return true;
    }
    const tooOld = committed !== undefined && this.#tooOld(machine.lastRun, committed);
    if (tooOld) machine.upgrade(Math.max(committed.featureLevel, machine.release.featureLevel));
    const newcomer = !machine.formed && (machine.wiped || machine.entry !== "found");
    if (kind === "rejected" && newcomer) this.enlist(machine);
    return kind === "rejected" ? newcomer : kind === "too-old" && tooOld;
  }

  /** It was removed, and no member is left at any address that it knows, so nobody can tell it. */
  #stranded({ formed, lastRun }: Machine): boolean {
    const members = this.#world.membership.configuration?.members ?? [];
    if (!formed || lastRun === undefined || members.some(({ id }) => id === lastRun.member.id)) return false;
    const known = lastRun.member.raft.log.configurations.latest.members.flatMap(({ peerUrls }) => peerUrls);
    return !this.#world.machines.some(
      ({ peerUrl, incarnation }) =>
        known.includes(peerUrl) && members.some((each) => each.incarnation === incarnation),
    );
  }

  #tooOld(run: Run | undefined, { featureLevel }: Configuration): boolean {
    return run !== undefined && run.member.description.featureLevel < featureLevel;
  }

  #orphaned({ incarnation, peerUrls }: MemberRecord): boolean {
    return !this.#world.machines.some((machine) =>
      incarnation === 0n
        ? !machine.formed && peerUrls.includes(machine.peerUrl)
        : machine.incarnation === incarnation,
    );
  }

  #doubt(): void {
    this.#shrinkingThrough = this.#world.membership.configuration?.version ?? 0n;
  }

  #contact(): Run | undefined {
    const runs = this.#world.machines.flatMap(({ run }) => (run?.member.formed ? run : []));
    return runs.length > 0 ? this.#dice.pick(runs) : undefined;
  }
}
