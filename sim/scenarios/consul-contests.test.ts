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
