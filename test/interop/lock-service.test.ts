// The Lock service on three members, with etcdctl in the same queue.
import { expect, onTestFinished, test } from "vitest";
import { until } from "../../harness/until.js";
import { base64, postJson } from "../support/gateway.js";
import { isolated } from "../support/isolated.js";
import { keysUnder, leaderOf, started } from "../support/members.js";
import { Program } from "../support/programs.js";

isolated(import.meta.url, () => {
  test("waiters keep their order through a kill of the leader, and through a repeat of their call", async () => {
    const members = await started(3);
    const leader = await leaderOf(members);
    const [first, second] = members.filter((member) => member !== leader);
    const queued = (count) => until(async () => (await keysUnder(first, "m")).size === count);
    const lock = (member, lease) => postJson(member, "lock/lock", { name: base64("m"), lease });
    for (const ID of [1, 2, 3]) await postJson(first, "lease/grant", { ID, TTL: 600 });

    const holder = (await lock(leader, 1)).body;
    const cutOff = lock(leader, 2).catch(({ code }) => code);
    await queued(2);
    const etcdctl = new Program("etcdctl", ["--endpoints", first.url, "lock", "m", "--ttl=600"], {
      env: { ETCDCTL_API: "3" },
    });
    onTestFinished(() => etcdctl.kill());
    await queued(3);
    const last = lock(second, 3);
    await queued(4);

    await leader.kill();
    expect(await cutOff).toBe("ECONNRESET");
    const repeated = lock(first, 2);
    await postJson(second, "lock/unlock", holder);
    const next = (await repeated).body;
    expect([next.key, etcdctl.output]).toEqual([base64("m/2"), ""]);
    await postJson(second, "lock/unlock", next);
    await etcdctl.until(() => etcdctl.output.startsWith("m/"));
    const { revision } = (await postJson(first, "kv/range", { key: base64("m") })).body.header;
    await etcdctl.kill("SIGINT");
    expect(BigInt((await last).body.header.revision)).toBe(BigInt(revision) + 1n);
  });
});
