import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../../harness/servers.js";
import { connect } from "../../src/client/index.js";
import { etcdDriver } from "../engine-suite/etcd-driver.js";
import { engineSuite } from "../engine-suite/suite.js";

engineSuite(etcdDriver("etcd"));

test("a holder keeps its tenure when the member that it uses, the cluster's leader, freezes", async () => {
  const { members, remove } = await startCluster("etcd", 3);
  onTestFinished(remove);
  const metrics = await Promise.all(members.map(async ({ url }) => (await fetch(`${url}/metrics`)).text()));
  const leader = members[metrics.findIndex((text) => text.includes("etcd_server_is_leader 1"))];
  await using client = await connect([leader, ...members].map(({ url }) => url));
  const tenure = await client.lock("job", { ttl: 15_000 });
  leader.freeze();
  await new Promise((resolve) => {
    tenure.onRenew(resolve);
    tenure.defer(resolve);
  });
  await tenure.kv.put("data", "still mine");
  expect(tenure.held).toBe(true);
});
