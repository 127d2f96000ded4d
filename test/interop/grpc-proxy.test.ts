// The library behind etcd's own proxy, which gives watches its own ids and errors its own statuses.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, onTestFinished, test } from "vitest";
import { etcd35 } from "../../harness/installed.js";
import { reservePort } from "../../harness/ports.js";
import { endOnExit, startServer } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { connect } from "../../src/client/index.js";
import { campaign, collect, ended, LONG, queueUp, renewal } from "../engine-suite/scene.js";
import { clientOf, etcdctl, ok, wipe } from "../support/commands.js";
import { enableAuth, ROOT } from "../support/lost-history.js";
import { scratchDirectory } from "../support/scratch.js";

describe.each([
  ["etcd", "etcd"],
  ["etcd-3.5", etcd35("etcd")],
])("behind the proxy of %s", (release, program) => {
  async function proxied(flags = []) {
    const server = await startServer(release, flags);
    onTestFinished(() => server.remove());
    const address = `127.0.0.1:${await reservePort()}`;
    const own = [
      "--listen-addr",
      address,
      "--advertise-client-url",
      address,
      "--data-dir",
      scratchDirectory(),
    ];
    const child = spawn(program, ["grpc-proxy", "start", "--endpoints", server.url, ...own], {
      stdio: "ignore",
    });
    endOnExit(child);
    onTestFinished(() => Promise.all([once(child, "exit"), child.kill("SIGKILL")]));
    const proxy = { url: `http://${address}` };
    await ok(etcdctl(proxy, "get", "ready"));
    return { server, proxy };
  }

  test("each watch gets the changes of its own keys, while others come and go", async () => {
    const { kv } = await clientOf((await proxied()).proxy);
    const fromRevision = (await kv.put("start", "")).revision + 1n;
    const keys = Array.from({ length: 40 }, (_, at) => `key-${at % 20}`);
    const stop = new AbortController();
    const watches = keys.map((key) => {
      collect(kv.watch("given up", { fromRevision, signal: stop.signal }));
      return collect(kv.watch(key, { fromRevision }));
    });
    for (const key of new Set(keys)) {
      await kv.put(key, "");
      stop.abort();
    }
    await until(() => watches.every((events) => events.length > 0));
    expect(watches.map((events) => events.map(({ key }) => key).join())).toEqual(keys);
  });

  test("a waiter wakes, a holder is renewed, and it hears that its key is gone", async () => {
    const { server, proxy } = await proxied();
    const client = await clientOf(proxy);
    const first = await client.lock("job", LONG);
    const waiter = await queueUp(client, "job", { ttl: 6000 });
    await first.release();
    const second = await waiter.outcome;
    for (let count = 0; count < 4; count++) await renewal(second);
    const third = await queueUp(client, "job");
    await second.release();
    const { key } = await third.outcome;
    await ok(etcdctl(server, "del", key));
    expect((await ended(third.tenure)).kind).toBe("deleted");
  });

  test("a refusal is final, and a quiet watch outlives a compaction", async () => {
    const { server, proxy } = await proxied();
    const { kv } = await clientOf(proxy);
    const { revision: old } = await kv.put("other", "");
    const stale = [];
    const events = collect(
      kv.watch("quiet", { fromRevision: old + 1n, onStale: (error) => stale.push(error) }),
    );
    await kv.put("quiet", "first");
    await until(() => events[0]);
    await kv.put("other", "");
    await ok(etcdctl(server, "compact", String((await kv.put("other", "")).revision)));
    await expect(kv.get("other", { revision: old })).rejects.toMatchObject({ name: "CompactedError" });
    await expect(kv.watch("other", { fromRevision: old }).next()).rejects.toMatchObject({
      name: "CompactedError",
    });
    // The proxy answers no progress request, and the client would give up a silent stream within this time.
    await new Promise((resolve) => setTimeout(resolve, 7000));
    await kv.put("quiet", "second");
    expect(await Promise.race([events.done, until(() => events[1]?.value)])).toBe("second");
    expect(stale).toEqual([]);
  });

  test("a client notices that the cluster was replaced, though its connection stays", async () => {
    const { server, proxy } = await proxied();
    const client = await clientOf(proxy);
    const [candidate, events] = [
      campaign(client, "job"),
      collect(client.kv.watch("k", { fromRevision: 2n })),
    ];
    const first = await candidate.tenure();
    await server.kill();
    wipe(server);
    server.command.push("--initial-cluster-token", "another");
    await server.start();
    expect([(await ended(first)).kind, (await events.done).name]).toEqual(["revoked", "CompactedError"]);
    await (await candidate.tenure(1)).kv.put("k", "v");
  });

  test("with auth on, the proxies of two clusters are refused, and one serves", async () => {
    const [one, other] = [await proxied(), await proxied()];
    for (const { server } of [one, other]) await enableAuth(server);
    await expect(connect([one.proxy.url, other.proxy.url], ROOT)).rejects.toThrow("different clusters");
    await using client = await connect([one.proxy.url, one.server.url], ROOT);
    const tenure = await client.lock("job", LONG);
    await client.kv.delete(tenure.key);
    expect((await ended(tenure)).kind).toBe("deleted");
  });
});
