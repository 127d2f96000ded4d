// A real data directory to change, and a member to start on the result.
import { begin, prefix, READ } from "../../sim/scenarios/auth.fixture.js";
import { consulIn } from "../../sim/scenarios/consul.fixture.js";
import { simulate } from "../../sim/script.js";
import { kindOf } from "../../src/base/errors.js";
import { Auth } from "../../src/protocol/generated/auth_pb.js";
import { KV } from "../../src/protocol/generated/etcd_pb.js";
import { readSurvivor } from "../../src/server/backup/survivor.js";
import { MalformedSnapshotError } from "../../src/state/loader.js";
import type { Files } from "./forge.js";

async function fill(world, machine, name) {
  const { session, acquire } = consulIn(world);
  await world.put(`${name}/1`, "v", { lease: await world.grant(60) });
  await world.settle(begin(machine, KV.method.compact, { revision: await world.put(name, "v") }));
  await world.put(name, "w");
  await acquire(name, await session({ TTL: "60s" }));
  await world.settle(begin(machine, Auth.method.userAdd, { name, password: "p" }));
  await world.settle(begin(machine, Auth.method.roleAdd, { name }));
  const perm = { permType: READ, ...prefix("a/") };
  await world.settle(begin(machine, Auth.method.roleGrantPermission, { name, perm }));
}

/** A lone member's files, with some of everything both in its snapshot and in its log, and its state's chunks. */
export function soundDirectory(): Promise<{ files: Files; chunks: Uint8Array[] }> {
  return simulate({ members: 1, settings: { snapshotAfterBytes: 4000 } }, async (world) => {
    const machine = await world.leader();
    await fill(world, machine, "a");
    await world.put("large", "x".repeat(4000));
    await world.put("large", "");
    await world.advance(1000);
    await fill(world, machine, "b");
    await world.put("last", "v");
    const chunks = Array.from(machine.member.state.snapshot(), (chunk) => chunk.slice());
    await world.stop(machine);
    return { files: machine.disk.contents(), chunks };
  });
}

async function write(disk, files: Files): Promise<void> {
  for (const [name, bytes] of files) {
    const file = await disk.create(name);
    await file.write(0, bytes);
    await file.sync();
  }
  await disk.syncDirectory();
}

/** Every expected failure has a kind. */
function kindOrThrow(error: unknown): string {
  const kind = error instanceof MalformedSnapshotError ? "damaged" : kindOf(error);
  if (kind === undefined) throw error;
  return kind;
}

/**
 * Resolves to "serves", "waits" or the kind of error that ended the member. Rejects if that has no kind.
 * `inspect` gets a member that serves.
 */
export function startOn(files: Files, inspect = async (_world) => {}): Promise<string> {
  return simulate({ members: 0 }, async (world) => {
    // The checkers would miss the history that led to these files.
    world.observers.length = 0;
    const [machine] = world.addFounders(1, { foundAfterMs: 0 });
    await world.settle(write(machine.disk.mount(world.newClock(1)), files));
    machine.start();
    await world.advance(300);
    const leads = machine.run?.member.raft.leadership?.committedInTerm;
    if (leads) await world.put("after", "v").catch(() => world.advance(100));
    if (machine.haltedBy !== undefined) return kindOrThrow(machine.haltedBy);
    if (leads) await inspect(world);
    return leads ? "serves" : "waits";
  });
}

/** As `tenure snapshot restore` reads a stopped member's directory. */
export function readAsSurvivor(files: Files): Promise<string> {
  return simulate({ members: 0 }, async (world) => {
    const disk = world.addMachine().disk.mount(world.newClock(1));
    await world.settle(write(disk, files));
    return world.settle(
      readSurvivor(disk).then(
        (survivor) => (Array.from(survivor.chunks()).length > 0 ? "read" : "empty"),
        kindOrThrow,
      ),
    );
  });
}
