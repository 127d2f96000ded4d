import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startServer } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { connect } from "../../src/client/index.js";
import { campaign, LONG, queueUp } from "../engine-suite/scene.js";
import { launch } from "../support/child.js";
import { isolated } from "../support/isolated.js";

isolated(import.meta.url, () => {
  describe.each(["etcd", "tenure"])("on %s", (program) => {
    const shared = {};
    beforeAll(async () => {
      shared.server = await startServer(program);
      shared.client = await connect(shared.server.url);
    });
    afterAll(async () => {
      await shared.client?.close();
      await shared.server?.remove();
    });

    function etcdctl(...args) {
      const run = launch(["etcdctl", "--endpoints", shared.server.url, ...args], {
        env: { ...process.env, ETCDCTL_API: "3" },
        stdio: ["ignore", "pipe", "inherit"],
      });
      run.lines = async (count) => {
        await until(() => run.output.split("\n").length > count);
        return run.output.split("\n").slice(0, count);
      };
      return run;
    }
    const queued = (name, count) =>
      until(async () => (await shared.client.kv.list(`${name}/`)).entries.length === count);

    test("etcdctl lock waits for our lock, and we wait for its", async () => {
      const { client } = shared;
      const first = await client.lock("lock", LONG);
      const theirs = etcdctl("lock", "lock");
      await queued("lock", 2);
      const last = await queueUp(client, "lock");
      expect(theirs.output).toBe("");

      await first.release();
      const [key] = await theirs.lines(1);
      expect(await client.election("lock").leader()).toMatchObject({ id: key, value: "" });
      expect([await client.tryLock("lock"), last.tenure]).toEqual([undefined, undefined]);
      await theirs.stop("SIGINT");
      expect((await last.outcome).token).toBeGreaterThan(first.token);
    });

    test("etcdctl elect and our election take turns, and each names the other's leader", async () => {
      const theirs = etcdctl("elect", "vote", '{"id":7}');
      const [key] = await theirs.lines(1);
      const ours = campaign(shared.client, "vote", { ...LONG, id: "web-1", value: "10.0.0.7:80" });
      await until(() => ours.followed[0]);
      expect(ours.followed).toMatchObject([{ id: key, value: '{"id":7}' }]);
      expect(ours.tenures).toEqual([]);

      await theirs.stop("SIGINT");
      const tenure = await ours.tenure();
      expect(await etcdctl("elect", "-l", "vote").lines(2)).toEqual([
        tenure.key,
        '{"id":"web-1","value":"10.0.0.7:80"}',
      ]);
      const next = etcdctl("elect", "vote", "next");
      await queued("vote", 2);
      expect(next.output).toBe("");
      await ours.election.resign();
      await next.lines(2);
      await until(() => ours.followed[1]?.value === "next");
    });
  });
});
