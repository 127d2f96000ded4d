import { expect } from "vitest";
import { recordIn } from "../../src/member/membership/edits.js";
import { roleName } from "../../src/member/membership/manager.js";
import { addMember, changeMember } from "../admin.js";

export const idOf = (machine) => machine.lastRun.member.id;

/** By the committed configuration. Undefined if it is no member. */
export function roleOf(world, machine) {
  const record = machine.lastRun && recordIn(world.membership.configuration, idOf(machine));
  return record && roleName(record.role);
}

export const rolesOf = (world, machines = world.machines) => machines.map((each) => roleOf(world, each));

/** As `tenure member ACTION`. Resolves to the answer. */
export async function ask(world, action, machine, via = undefined) {
  const { run } = via ?? (await world.leader());
  return world.settle(changeMember(world, run, action, idOf(machine)));
}

/** As `ask`, for a change that must be made. */
export async function change(world, action, machine, via = undefined) {
  expect(await ask(world, action, machine, via)).toMatchObject({ status: 200 });
}

/** Starts a machine with --join, and waits until it is in. */
export async function join(world, flags = {}, machine = world.addMachine(world.machines[0].settings)) {
  Object.assign(machine, { entry: "wait" }, flags).start();
  await world.until(() => machine.formed);
  return machine;
}

/** As `tenure member add`. Resolves to a machine that has the flags for that place and has not started. */
export async function add(world, role) {
  const { run } = await world.leader();
  const machine = world.addMachine(run.settings);
  machine.entry = "ask";
  machine.initialCluster = world.machines.map(({ name, peerUrl }) => ({ name, peerUrls: [peerUrl] }));
  expect(await world.settle(addMember(run, { peerUrls: [machine.peerUrl], role }))).toMatchObject({
    status: 200,
  });
  return machine;
}

/** Adds a learner that waits for its operator, and lets it catch up. */
export async function addLearner(world) {
  const machine = await add(world, "learner");
  machine.start();
  await world.converge();
  return machine;
}

/** Waits for a machine's process to halt, as it must, and resolves to the error. */
export async function haltOf(world, machine) {
  const { expected } = world.halts;
  world.halts.expected = (halted, error) => halted === machine || expected(halted, error);
  await world.until(() => machine.haltedBy !== undefined, 5000);
  return machine.haltedBy;
}

export async function handOver(world, successor) {
  await world.settle((await world.leader()).member.moveLeader(idOf(successor)));
  await world.leader([successor]);
}

/** Stops a machine cleanly, and brings it back on another release. */
export async function install(world, machine, featureLevel) {
  await world.stop(machine);
  machine.upgrade(featureLevel);
  await world.start(machine);
  await world.advance(500);
  await world.converge();
}

/** From now on, the Raft messages of this type that members send, each with its machine as `from`. */
export function overhear(world, type) {
  const heard = [];
  world.observers.push({
    turned({ machine }, messages) {
      for (const { message } of messages)
        if (message.type === type) heard.push({ from: machine.name, ...message });
    },
  });
  return heard;
}
