import { change, type Fault, noted } from "./fault.js";

/** No operation is slower, so none is left this long after the faults have stopped. */
export const SYNC_MAX_MS = 1500;

// What was not synced is lost or torn by a loss of power, which is among the machines' faults.
export const DISK_FAULTS: Record<string, Fault> = {
  "slow disk"({ world, dice, target: { name, disk } }) {
    const latencyMs = Math.round(dice.magnitude(50, SYNC_MAX_MS));
    return noted(
      world,
      name,
      `takes up to ${latencyMs} ms to sync`,
      change(disk, "syncLatencyMs", latencyMs),
    );
  },
  "hung disk"({ world, target: { name, disk } }) {
    disk.hang();
    return noted(world, name, "has a hung disk", () => disk.resume());
  },
  "failing writes": ({ world, dice, target: { name, disk } }) =>
    noted(world, name, "has failing writes", change(disk, "writeFailureChance", dice.magnitude(0.02, 1))),
  "failing syncs": ({ world, dice, target: { name, disk } }) =>
    noted(world, name, "has failing syncs", change(disk, "syncFailureChance", dice.magnitude(0.02, 1))),
  "full disk"({ world, dice, target: { name, disk } }) {
    const freeBytes = Math.round(dice.magnitude(10, 50_000));
    return noted(
      world,
      name,
      `has ${freeBytes} bytes free`,
      change(disk, "capacityBytes", disk.usedBytes + freeBytes),
    );
  },
};
