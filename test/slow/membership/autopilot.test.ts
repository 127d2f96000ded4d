import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { clientOf, logged, ok, rolesAt, settled, start, tenure } from "../../support/commands.js";
import { failureOf, leaderOf, statusOf } from "../../support/members.js";

const DEAD_AFTER_MS = 3000;

async function cluster(size, deadAfter) {
  const { members, remove } = await startCluster("tenure", size, ["--autopilot-dead-after", deadAfter]);
  onTestFinished(remove);
  await settled(members);
  const leader = await leaderOf(members);
  return [leader, ...members.filter((member) => member !== leader)];
}

test("the autopilot removes silent voters down to three and no further, and ends no lease", async () => {
  const [leader, other, killed, frozen, kept] = await cluster(5, `${DEAD_AFTER_MS}ms`);
  const alive = [leader, other];
  const lock = await (await clientOf([killed, ...alive])).lock("job", { ttl: 10_000 });
  frozen.freeze();
  await killed.kill();
  await until(() => logged(alive, "autopilot removes").length === 2);
  const removals = logged(alive, "autopilot removes");
  expect(removals.map(({ peer }) => peer).sort()).toEqual([killed.name, frozen.name]);
  expect(removals.map(({ voters }) => voters).sort()).toEqual([4, 5]);
  frozen.thaw();
  expect(await failureOf(frozen)).toEqual({ code: 0, message: expect.stringContaining("has been removed") });

  await kept.kill();
  const warning = await until(() => logged(alive, "autopilot keeps a silent voter")[0]);
  expect(warning).toMatchObject({ peer: kept.name, voters: 3 });
  for (const { silentMs, deadAfterMs } of [...removals, warning]) {
    expect(deadAfterMs).toBe(DEAD_AFTER_MS);
    expect(silentMs).toBeGreaterThan(DEAD_AFTER_MS);
  }
  expect(await ok(tenure(alive, "status"))).toContain("2 of 3 voters healthy. It can take 0 failures.");
  await start(kept);
  expect(Object.values(await rolesAt(kept))).toEqual(["voter", "voter", "voter"]);
  await lock.kv.put("still", "held");
});

test("with the autopilot off, a silent member stays", async () => {
  const members = await cluster(4, "off");
  const silent = members.pop();
  const { id } = await statusOf(silent);
  await silent.kill();
  await until(
    async () => (await statusOf(await leaderOf(members))).survey?.members[id].silentMs > DEAD_AFTER_MS,
  );
  expect((await rolesAt(members[0]))[silent.name]).toBe("voter");
  expect(logged(members, "autopilot")).toEqual([]);
});
