// A state that is being built up again is one in which auth looks off, or old passwords hold.
import { expect, test } from "vitest";
import { Metrics } from "../../src/api/admin/metrics.js";
import { adminRoutes } from "../../src/api/admin/routes.js";
import { REPAIR_PATH, STATUS_PATH } from "../../src/protocol/admin.js";
import { Auth } from "../../src/protocol/generated/auth_pb.js";
import { AlarmRequest_AlarmAction, KV, Maintenance } from "../../src/protocol/generated/etcd_pb.js";
import { simulate } from "../script.js";
import { callsIn, key, NO_USER, passwordOf, ROOT } from "./auth.fixture.js";
import { join } from "./membership.fixture.js";
import { hold, watchAll } from "./scenario.fixture.js";

const basic = (user) => ({ authorization: `Basic ${btoa(`${user}:${passwordOf(user)}`)}` });
const UNAVAILABLE = /out of service|no leader|timed out/;

function ask(world, { member, run }, path, metadata = {}) {
  const route = adminRoutes(member, new Metrics(), run.authenticator).get(path);
  return world.settle(Promise.resolve(route.answer({}, metadata)));
}

/** Restarts a follower with a damaged file, where it can reach nobody. */
async function damaged(world, file) {
  await world.converge();
  await world.advance(600);
  const [machine] = world.others(await world.leader());
  await world.stop(machine);
  const name = [...machine.disk.contents().keys()].find((each) => each.startsWith(file));
  machine.disk.flipByte(name, 30);
  world.isolate(machine);
  await world.start(machine);
  return machine;
}

test.each(["log", "manifest"])("a member that lost its %s admits nobody until it has the users", (file) =>
  simulate({}, async (world) => {
    const { enable, call } = callsIn(world);
    await enable("ann");
    const machine = await damaged(world, file);
    for (let starts = 0; starts < 2; starts++) {
      await world.advance(600);
      expect(machine.member.state.auth.enabled).toBe(false);
      for (const path of [STATUS_PATH, REPAIR_PATH]) {
        const answer = await ask(world, machine, path);
        expect(answer).toMatchObject({ status: 503, body: expect.stringContaining("was damaged") });
      }
      const { hash, hashKV, alarm } = Maintenance.method;
      for (const [rpc, request] of [
        [hash],
        [hashKV],
        [alarm, { action: AlarmRequest_AlarmAction.DEACTIVATE }],
      ])
        expect(await call(rpc, request ?? {}, {}, machine)).toMatch(UNAVAILABLE);
      expect((await ask(world, machine, "/version")).status).toBe(200);
      machine.crash();
      await world.start(machine);
    }
    world.heal();
    await world.until(() => !machine.member.withdrawn);
    expect((await ask(world, machine, STATUS_PATH)).status).toBe(401);
    expect((await ask(world, machine, STATUS_PATH, basic("ann"))).status).toBe(200);
  }),
);

test("a user who was deleted does not come back with an old snapshot", () =>
  simulate({ settings: { snapshotAfterBytes: 3000 } }, async (world) => {
    const { enable, root, ok } = callsIn(world);
    await enable("ann");
    await ok(KV.method.put, { ...key("k"), value: Buffer.alloc(3000) }, ROOT);
    await world.advance(600);
    await root("userDelete", { name: "ann" });
    const machine = await damaged(world, "log");
    expect(machine.member.state.auth.user("ann")).toBeDefined();
    expect((await ask(world, machine, STATUS_PATH, { ":client-name": "ann" })).status).toBe(503);
  }));

test("where auth has been turned off, a member that lost its log still gives its status", () =>
  simulate({}, async (world) => {
    const { enable, ok } = callsIn(world);
    await enable();
    await world.advance(600);
    await ok(Auth.method.authDisable, {}, ROOT);
    const machine = await damaged(world, "log");
    expect((await ask(world, machine, STATUS_PATH)).status).toBe(200);
  }));

test("a member that has joined shows nothing from before auth was on while it catches up", () =>
  simulate({}, async (world) => {
    const { enable, call } = callsIn(world);
    await world.put("secret", "v");
    await enable();
    const machine = world.addMachine(world.machines[0].settings);
    const held = hold(world, ({ kind }) => kind === "append" && machine.formed);
    await join(world, {}, machine);
    const read = () => call(KV.method.range, { ...key("secret"), serializable: true }, {}, machine);
    expect(machine.member.authUnknown).toBe(true);
    const watch = watchAll(machine);
    expect(await read()).toMatch(UNAVAILABLE);
    expect((await ask(world, machine, STATUS_PATH)).status).toBe(503);
    held.release();
    await world.converge();
    expect([await read(), watch.revisions]).toEqual([NO_USER, []]);
  }));

test("once a member that joined has caught up, it needs no quorum to give its status after a restart", () =>
  simulate({}, async (world) => {
    const machine = await join(world);
    await world.converge();
    await world.advance(600);
    await world.stop(machine);
    world.isolate(machine);
    await world.start(machine);
    expect((await ask(world, machine, STATUS_PATH)).status).toBe(200);
  }));
