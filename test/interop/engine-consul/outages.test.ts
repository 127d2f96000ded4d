// Consul ending a session before its time, on real clusters.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startRelay } from "../../../harness/relay.js";
import { until } from "../../../harness/until.js";
import { connect } from "../../../src/client/index.js";
import { overlapOf, Scene } from "../../cli/harness.js";
import { asConsul } from "../../engine-suite/consul-driver.js";
import { callConsul, startConsul } from "../../support/consul.js";
import { isolated } from "../../support/isolated.js";

const LIMIT = { timeout: 200_000 };
const PATIENTLY = { limitMs: 100_000, intervalMs: 100 };

async function leaderFirst(members) {
  const { Servers } = await callConsul(members[0], "GET", "operator/raft/configuration");
  const leads = ({ name }) => Number(Servers.some(({ Node, Leader }) => Leader && Node === name));
  return members.toSorted((a, b) => leads(b) - leads(a));
}

/** Acquires a key as any user of Consul's API does. */
async function acquire(server, key, terms = {}) {
  const { ID } = await callConsul(server, "PUT", "session/create", { TTL: "30s", ...terms });
  return { ID, won: await callConsul(server, "PUT", `kv/${key}?acquire=${ID}`) };
}

isolated(import.meta.url, () => {
  test.concurrent(
    "connect refuses agents of two datacenters, and passes over one that is frozen",
    LIMIT,
    async (context) => {
      const clusters = await Promise.all([startConsul(2), startConsul(1)]);
      for (const { remove } of clusters) context.onTestFinished(remove);
      const [a, b, stranger] = clusters.flatMap(({ members }) => members);
      const to = (...servers) => connect(servers.map(({ url }) => asConsul(url)));
      await expect(to(a, b, stranger)).rejects.toThrow("different datacenters");
      stranger.freeze();
      await (await to(a, b, stranger)).close();
    },
  );

  test.concurrent(
    "when autopilot removes the holder's server, it stops before the rival starts",
    LIMIT,
    async (context) => {
      const { members, remove } = await startConsul(5);
      context.onTestFinished(remove);
      await until(async () => (await callConsul(members[0], "GET", "status/peers")).length === 5, PATIENTLY);
      const [far, , , other, near] = await leaderFirst(members);
      context.onTestFailed(() => console.log(far.program.output));
      const scene = new Scene(context, asConsul(near.url));
      const flags = ["--ttl", "30s"];
      scene.contend("run", "first", flags);
      const job = await scene.job("first");
      const standby = scene.contend("run", "second", [...flags, "--endpoints", asConsul(far.url)]);
      await scene.says(standby, "first");
      await using holder = await connect(asConsul(near.url));
      await using rival = await connect(asConsul(far.url));
      const old = await holder.lock("ours", { ttl: 30_000 });
      const plain = await acquire(near, "plain", { LockDelay: "1s" });
      const [{ Session }] = await callConsul(far, "GET", `kv/${old.key}`);
      const winning = rival.lock("ours").then((tenure) => ({ tenure, overlap: old.held }));
      near.freeze();
      other.freeze();

      // The outage itself: Consul ends both sessions, and gives the plain lock away, within their TTL.
      const gone = async (id) => (await callConsul(far, "GET", `session/info/${id}`)).length === 0;
      await until(async () => (await gone(Session)) && (await gone(plain.ID)), PATIENTLY);
      await until(async () => (await acquire(far, "plain")).won, PATIENTLY);
      expect(old.held).toBe(true);

      const { tenure, overlap } = await winning;
      expect([overlap, old.signal.reason.kind]).toEqual([false, "expired"]);
      expect(tenure.token).toBeGreaterThan(old.token);
      await scene.job("second", job.token);
      expect([await job.running(), overlapOf(scene.beats(), "first")]).toEqual([false, []]);
    },
  );

  test.concurrent("a lock delay outlives Consul's leader, and a holder does too", LIMIT, async (context) => {
    const { members, remove } = await startConsul(3);
    context.onTestFinished(remove);
    const [leader, follower] = await leaderFirst(members);
    await using client = await connect([leader, ...members].map(({ url }) => asConsul(url)));
    const tenure = await client.lock("ours", { ttl: 30_000 });
    // A session belongs to the agent that made it, so this one must not be the leader's.
    await using steady = await connect(asConsul(follower.url));
    const kept = await steady.lock("kept", { ttl: 30_000 });
    const { ID } = await acquire(follower, "plain", { LockDelay: "60s" });
    await callConsul(follower, "PUT", `session/destroy/${ID}`);
    await leader.kill();
    expect((await until(() => acquire(follower, "plain").catch(() => {}), PATIENTLY)).won).toBe(false);
    await new Promise((resolve) => {
      kept.onRenew(resolve);
      kept.defer(resolve);
    });
    await kept.kv.put("data", "mine");
    await until(() => tenure.signal.aborted, PATIENTLY);
    expect(tenure.signal.reason.kind).toBe("revoked");
  });

  test.concurrent(
    "Consul forgets a lock delay in a restart, and the rival waits all the same",
    LIMIT,
    async (context) => {
      const { members, remove } = await startConsul(1, {
        raft_snapshot_threshold: 1,
        raft_snapshot_interval: "200ms",
      });
      context.onTestFinished(remove);
      const [server] = members;
      const relay = await startRelay(server.url);
      context.onTestFinished(relay.close);
      await using holder = await connect(asConsul(relay.url));
      const old = await holder.lock("ours", { ttl: 40_000 });
      const plain = await acquire(server, "plain", { LockDelay: "60s" });
      relay.silence();
      const [{ Session }] = await callConsul(server, "GET", `kv/${old.key}`);
      for (const id of [Session, plain.ID]) await callConsul(server, "PUT", `session/destroy/${id}`);
      await until(async () => {
        await sleep(500);
        const { raft } = (await callConsul(server, "GET", "agent/self")).Stats;
        return raft.last_snapshot_index === raft.applied_index;
      }, PATIENTLY);
      await server.kill();
      await server.start();

      expect([(await acquire(server, "plain")).won, old.held]).toEqual([true, true]);
      await using rival = await connect(asConsul(server.url));
      await rival.lock("ours");
      expect(old.held).toBe(false);
    },
  );
});
