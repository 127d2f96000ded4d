import { expect, test } from "vitest";
import { simulate } from "../script.js";
import { begin, consulIn } from "./consul.fixture.js";

test("of acquires that come together only the winner's is logged, and an unknown session is still told so", () =>
  simulate({ members: 1 }, async (world) => {
    const [machine] = world.machines;
    const { session } = consulIn(world);
    const [first, second, third] = [await session({}), await session({}), await session({})];
    const { lastIndex } = machine.member.raft.log;
    const acquire = (id) => begin(world, machine, `PUT kv/job?acquire=${id}`).done;
    const replies = await world.settle(Promise.all([first, second, third].map(acquire)));
    expect(replies.map(({ json }) => json)).toEqual([true, false, false]);
    expect(machine.member.raft.log.lastIndex).toBe(lastIndex + 1);
    expect((await world.settle(acquire(first))).json).toBe(true);
    expect((await world.settle(acquire("00000000-0000-0000-0000-000000000000"))).status).toBe(500);
  }));

test("a member that has missed a release does not refuse an acquire by what it knows", () =>
  simulate({}, async (world) => {
    const { ok, session, acquire } = consulIn(world);
    const [holder, rival] = [await session({ TTL: "1h" }), await session({ TTL: "1h" })];
    await acquire("job", holder);
    await world.converge();
    const [behind] = world.others(await world.leader());
    world.isolate(behind);
    await ok(`PUT kv/job?release=${holder}`);
    const { done } = begin(world, behind, `PUT kv/job?acquire=${rival}`);
    await world.advance(100);
    world.heal();
    expect((await world.settle(done)).json).toBe(true);
  }));

test("an acquire whose client gave up does not come after that client's release", () =>
  simulate({ members: 1 }, async (world) => {
    const [machine] = world.machines;
    const { ask, session } = consulIn(world);
    const [ended, impatient] = [await session({}), await session({})];
    machine.disk.hang();
    begin(world, machine, `PUT session/destroy/${ended}`);
    await world.advance(10);
    begin(world, machine, `PUT kv/job?acquire=${ended}`);
    const { request } = begin(world, machine, `PUT kv/job?acquire=${impatient}`);
    await world.advance(100);
    request.gone = true;
    const release = begin(world, machine, `PUT kv/job?release=${impatient}`);
    await world.advance(10);
    machine.disk.resume();
    await world.settle(release.done);
    await world.advance(100);
    expect((await ask("GET kv/job")).json?.[0].Session).toBeUndefined();
  }));

test("an ended session and a lock delay get the log's answers, though the key is or was held", () =>
  simulate({ members: 1 }, async (world) => {
    const { ask, ok, session, acquire } = consulIn(world);
    const [holder, rival, ended] = [await session({ LockDelay: "5s" }), await session({}), await session({})];
    await acquire("job", holder);
    await ok(`PUT session/destroy/${ended}`);
    expect((await ask(`PUT kv/job?acquire=${ended}`)).status).toBe(500);
    await ok(`PUT session/destroy/${holder}`);
    expect(await acquire("job", rival)).toBe(false);
    await world.advance(6000);
    expect(await acquire("job", rival)).toBe(true);
  }));
