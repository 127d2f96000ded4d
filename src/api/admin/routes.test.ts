import { expect, test } from "vitest";
import { simulate } from "../../../sim/script.js";
import { REQUEST_TIMEOUT_MS } from "../../member/settings.js";
import { STATUS_PATH } from "../../protocol/admin.js";
import { TICK_MS } from "../../raft/timing.js";
import { Metrics } from "./metrics.js";
import { adminRoutes } from "./routes.js";

const metrics = new Metrics();

async function get(world, { member, run }, path) {
  const answer = Promise.resolve(adminRoutes(member, metrics, run.authenticator).get(path).answer({}));
  const { status, body } = await world.settle(answer, REQUEST_TIMEOUT_MS + TICK_MS);
  return { status, ...JSON.parse(body) };
}

test("a member that hears the leader but is not heard is unhealthy, and the leader shows its silence", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [mute] = world.others(leader);
    expect(await get(world, mute, "/health")).toEqual({ status: 200, health: "true" });
    world.cutOneWay(mute, leader);
    await world.put("k", "v");
    expect(await get(world, mute, "/health")).toEqual({
      status: 503,
      health: "false",
      reason: "a linearizable read failed: timeout",
    });
    const { survey } = await get(world, leader, STATUS_PATH);
    const { lag, silentMs } = survey.members[mute.member.id.toString(16)];
    expect(lag).toBe(1);
    expect(silentMs).toBeGreaterThanOrEqual(REQUEST_TIMEOUT_MS);
  }));

test("a new leader gives no lag for a member that it has never heard", () =>
  simulate({}, async (world) => {
    const old = await world.leader();
    const id = old.member.id.toString(16);
    await world.put("k", "v");
    old.crash();
    await world.put("k", "w");
    const surveyed = async () => (await get(world, await world.leader(), STATUS_PATH)).survey.members[id];
    expect(await surveyed()).toMatchObject({ healthy: false, lag: null });
  }));
