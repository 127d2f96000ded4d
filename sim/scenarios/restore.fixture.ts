import { fromBinary } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { SnapshotResponseSchema } from "../../src/protocol/generated/etcd_pb.js";
import { inMemory } from "../../src/server/backup/file.fixture.js";
import { checkBackup } from "../../src/server/backup/file.js";
import { planRestoration, reserve, seed } from "../../src/server/backup/seed.js";
import { digestOf } from "../check/ledger.js";

/** Calls Maintenance.Snapshot, as a client that has room while `hasRoom` is true. */
export function beginSave({ run }, hasRoom = true) {
  const save = { blobs: [], hasRoom, ended: false, error: undefined, handler: undefined };
  const caller = {
    send(bytes) {
      save.blobs.push(fromBinary(SnapshotResponseSchema, bytes).blob);
      return save.hasRoom;
    },
    resume() {},
    end(error) {
      Object.assign(save, { ended: true, error });
      queueMicrotask(() => save.handler.close());
    },
  };
  save.handler = run.service.get("/etcdserverpb.Maintenance/Snapshot").open(caller, {});
  save.handler.receive(new Uint8Array());
  return save;
}

export async function finishSave(world, save) {
  await world.until(() => save.ended);
  if (save.error) throw save.error;
  // A restore needs a clock that is past the backup's revision.
  await world.advance(1);
  return checkBackup(inMemory(Buffer.concat(save.blobs)), "backup");
}

export const save = (world, machine) => finishSave(world, beginSave(machine));

/** Gives a machine a new disk and begins to restore onto it. */
export function beginRestore(world, machine, backup, { founders = world.machines, revision } = {}) {
  world.expectLoss();
  machine.wipe();
  machine.initialCluster = [];
  const clock = world.newClock(1);
  const listed = founders.map(({ name, peerUrl }) => ({ name, peerUrls: [peerUrl] }));
  const restoration = planRestoration(backup.summary, { founders: listed, revision, clock });
  const disk = machine.disk.mount(clock);
  const { random } = world.dice.fork();
  return reserve(disk).then(() => seed(backup, restoration, { disk, clock, random }));
}

export const restore = (world, ...rest) => world.settle(beginRestore(world, ...rest));

/** Restores every machine a second after the last, and starts each likewise. */
export async function restoreAll(world, backup, options = {}) {
  const { founders = world.machines } = options;
  for (const machine of founders) machine.crash();
  for (const step of [
    (machine) => restore(world, machine, backup, options),
    (machine) => world.start(machine),
  ]) {
    for (const machine of founders) {
      await world.advance(1000);
      await step(machine);
    }
  }
  await world.converge();
}

export async function expectIdentical(world) {
  await world.converge();
  const running = world.machines.filter(({ run }) => run);
  expect(new Set(running.map(({ member }) => digestOf(member.state.snapshot()))).size).toBe(1);
}
