import { decodeManifest } from "../../../src/storage/manifest.js";
import {
  IDENTITY_NAME,
  MANIFEST_NAME,
  segmentName,
  snapshotName,
  VOTE_NAMES,
} from "../../../src/storage/names.js";
import type { SimulatedDisk } from "../../disk.js";
import type { Machine } from "../../machine.js";
import type { World } from "../../world.js";
import type { Fault, Strike } from "./fault.js";

const POLL_MS = 100;

/** A file, and how much of it is known to be synced. Damage past that could pass for a torn write. */
type Victim = readonly [name: string, sealedBytes: number];

/** While this holds, the cluster needs all its other voters. */
export function isDamaged({ machines }: World): boolean {
  return machines.some(({ disk }) => disk.damaged);
}

/** What can be damaged now and still be repaired, whatever other faults come. */
function victims({ world, dice, caretaker, target }: Strike): Victim[] {
  const { disk } = target;
  const bytes = disk.settledBytes(MANIFEST_NAME);
  const opening = target.clock !== undefined && target.run === undefined;
  if (!target.formed || opening || bytes === undefined || harmedManifests.has(disk)) return [];
  const { segments, snapshot, configuration } = decodeManifest("", MANIFEST_NAME, Buffer.from(bytes));
  const whole = (name: string): Victim => [name, disk.settledBytes(name)?.length ?? 0];
  const data = [
    ...segments.map(({ sequence, sealedBytes }): Victim => [segmentName(sequence), Number(sealedBytes)]),
    ...(snapshot ? [whole(snapshotName(snapshot))] : []),
  ];
  const knowsPeers = configuration?.version === world.membership.configuration?.version;
  const othersSound = world.machines.every((other) => other === target || !other.disk.damaged);
  const spared = knowsPeers && othersSound && caretaker.canSpareOne;
  // Of two files that stand in for each other, one is left alone.
  const twins = disk.damaged ? [] : [...VOTE_NAMES, IDENTITY_NAME, ...(spared ? [MANIFEST_NAME] : [])];
  const chosen = spared && dice.chance(0.7) ? data : twins.map(whole);
  return chosen.filter(([name, sealedBytes]) => sealedBytes > 0 && disk.settledBytes(name));
}

const harmedManifests = new WeakSet<SimulatedDisk>();
const watches = new WeakMap<SimulatedDisk, object>();

/** Takes the member's word that its files are sound. If it then loses anything, the checkers object. */
function watchRepair(world: World, machine: Machine): void {
  const { disk, run: struck } = machine;
  // A reading that has begun may be past the damage.
  const neededCount = (struck?.member.status().disk.counts.sound ?? 0) + 2;
  const watch = {};
  watches.set(disk, watch);
  const poll = (): void => {
    if (machine.disk !== disk || watches.get(disk) !== watch) return;
    const report = machine.run?.member.status().disk;
    if (report?.result !== "sound" || (machine.run === struck && report.counts.sound < neededCount)) {
      world.time.after(POLL_MS, poll);
      return;
    }
    disk.damaged = false;
    harmedManifests.delete(disk);
    world.timeline.note(machine.name, "has sound files again");
  };
  poll();
}

function damaging(harm: (disk: SimulatedDisk, name: string, offset: number, mask: number) => string): Fault {
  return (strike) => {
    const { world, dice, target, holdDown } = strike;
    const open = victims(strike);
    if (open.length === 0) return undefined;
    const [name, sealedBytes] = dice.pick(open);
    const offset = dice.pick([0, sealedBytes - 1, ...[0, 0, 0].map(() => dice.integer(0, sealedBytes - 1))]);
    world.timeline.note(target.name, harm(target.disk, name, offset, 1 << dice.integer(0, 7)));
    if (name === MANIFEST_NAME) harmedManifests.add(target.disk);
    watchRepair(world, target);
    // It is left to run, or finds out at a start: at once, while its last words are still on their way, or later.
    const next = dice.pick(["runs", "runs", "restart", "restart", "crash", "powerLoss", "stop"] as const);
    if (next === "runs") return undefined;
    target[next]();
    return next === "restart" ? undefined : holdDown(target);
  };
}

/** Harm to data that was synced, within what a majority can repair. */
export const DAMAGE_FAULTS: Record<string, Fault> = {
  "changed bit on disk": damaging((disk, name, offset, mask) => {
    disk.flipByte(name, offset, mask);
    return `has a bit of ${name} changed at byte ${offset}`;
  }),
  "truncated file": damaging((disk, name, offset) => {
    disk.truncate(name, offset);
    return `has ${name} cut to ${offset} bytes`;
  }),
  "lost file": damaging((disk, name) => {
    disk.lose(name);
    return `loses ${name}`;
  }),
};
