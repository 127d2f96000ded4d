// Scenarios that take over ten minutes of simulated time, which is too much work for `npm test`.
import { expect, test } from "vitest";
import { begin, consulIn, stopwatch } from "../../../sim/scenarios/consul.fixture.js";
import { change, handOver } from "../../../sim/scenarios/membership.fixture.js";
import { simulate } from "../../../sim/script.js";

const play = (options, script) => simulate(options, (world) => script(world, consulIn(world)));
const settings = { deadAfterMs: 0, scrubIntervalMs: 0 };

test("a session with no TTL outlives the silence and the removal of the member that made it", () =>
  play({ settings }, async (world, { ok, session, acquire, holderOf }) => {
    const leader = await world.leader();
    const [silent, other] = world.others(leader);
    const ids = [await session({}, silent), await session({}, leader), await session({}, other)];
    const timed = await session({ TTL: "1h" }, silent);
    await acquire("k", ids[0]);
    const reach = stopwatch(world);
    silent.powerLoss();
    await reach(5);
    await change(world, "remove", silent);
    await handOver(world, other);
    await reach(12 * 60);
    expect(await holderOf("k")).toBe(ids[0]);
    const left = (await ok("GET session/list")).map(({ ID }) => ID);
    expect(left.sort()).toEqual([...ids, timed].sort());
  }));

test("a blocking query waits 5 minutes, or as asked up to 10, and up to a sixteenth more", () =>
  play({ members: 1, settings: { scrubIntervalMs: 0 } }, async (world) => {
    const { index } = await consulIn(world).ask("GET kv/k");
    const startMs = world.time.nowMs;
    const waits = Object.entries({ "": 300_000, "2s": 2000, "1m30s": 90_000, "1h": 600_000 });
    const calls = waits.map(([wait]) =>
      begin(world, world.machines[0], `GET kv/k?index=${index}&wait=${wait}`),
    );
    await world.advance(640_000);
    for (const [at, [, waitMs]] of waits.entries()) {
      expect(calls[at].reply).toMatchObject({ status: 404, index });
      expect(calls[at].reply.atMs - startMs).toBeGreaterThanOrEqual(waitMs);
      expect(calls[at].reply.atMs - startMs).toBeLessThanOrEqual((waitMs * 17) / 16 + 5);
    }
  }));
