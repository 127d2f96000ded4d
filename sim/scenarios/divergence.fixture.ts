import { repairRoute } from "../../src/api/admin/repair.js";
import { alter, entriesOf, flipped } from "../corruption.js";
import { logged } from "./scenario.fixture.js";

export const integrityOf = (machine) => machine.member.status().integrity;
export const alarmsAt = (machine) => [...new Set(integrityOf(machine).alarms.map(({ kind }) => kind))];

/** Changes one bit of a key's present value. */
export function flip(world, { run }, key) {
  const entry = entriesOf(run.member.state).find((each) => each.key === key);
  alter(world, run, entry, { value: flipped(entry.value, 0) }, key);
}

/** Has the member write what it has in memory, right or wrong, into a snapshot. No rebuild can then undo that. */
export async function saveSnapshot(world, machine) {
  const { settings, raft } = machine.member;
  const { replayEntriesMax } = settings;
  const saved = () => logged(world, "saved a snapshot").filter(({ who }) => who === machine.name).length;
  const before = saved();
  await world.until(() => !raft.log.hasEntriesToApply);
  settings.replayEntriesMax = 1;
  await world.until(() => saved() > before, 1000);
  settings.replayEntriesMax = replayEntriesMax;
}

/** Waits until the members have rebuilt their states and still differ, so that only an operator can help. */
export function awaitsOperator(world, machines) {
  const asks = ({ member }) => member.status().problems.join().includes("tenure repair --trust");
  return world.until(() => machines.every(asks)).then(() => world.advance(300));
}

export function repaired(world, machine, count = 1, limitMs = undefined) {
  return world.until(() => integrityOf(machine).repairs === count && !machine.member.withdrawn, limitMs);
}

/** As `tenure repair --trust`. */
export async function trust(world, member, via = undefined) {
  const [, route] = repairRoute((via ?? (await world.leader())).member);
  const { status, body } = await world.settle(Promise.resolve(route.answer({ member })));
  return { status, ...JSON.parse(body) };
}

/** The records of the evidence file that its log names with this word. */
export function evidenceOf(world, machine, word) {
  const [name] = new RegExp(`(?<=/${machine.name}/)evidence-\\d+-${word}-[\\w.]+`).exec(
    world.timeline.format(),
  );
  const lines = Buffer.from(machine.disk.settledBytes(name)).toString().trimEnd().split("\n");
  return lines.map((line) => JSON.parse(line));
}

/** Has the leader send a snapshot to a member that was down. Resolves once that is installed. */
export async function catchUpBySnapshot(world, machine, before = () => {}) {
  machine.crash();
  for (let count = 0; count < 8; count++) await world.put("filler", "x".repeat(1024));
  await world.advance(1500);
  await before();
  await world.start(machine);
  await world.until(() => integrityOf(machine).copy);
}
