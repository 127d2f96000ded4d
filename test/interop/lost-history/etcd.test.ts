// A running client on real etcd, which keeps its cluster id through a restore and tells only root its status.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { etcd35 } from "../../../harness/installed.js";
import { startRelay } from "../../../harness/relay.js";
import { reserveAddress, ServerProcess } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { connect } from "../../../src/client/index.js";
import { campaign, collect, ended, LONG } from "../../engine-suite/scene.js";
import { snapshot } from "../../support/backup.js";
import { clientOf, etcdctl, ok, run } from "../../support/commands.js";
import { doctor, findingsOf } from "../../support/doctor.js";
import { ANN, copyOf, enableAuth, putBack, ROOT, serverOf } from "../../support/lost-history.js";
import { scratchDirectory } from "../../support/scratch.js";

const AS_ROOT = ["--user", "root:secret"];

describe.each([
  ["etcd", "etcdctl"],
  ["etcd-3.5", etcd35("etcdutl")],
])("%s", (release, restorer) => {
  async function restore(server, file) {
    const { name, peerUrl, directory } = server;
    await server.kill();
    rmSync(directory.path, { recursive: true });
    const flags = ["--name", name, "--data-dir", directory.path, "--initial-advertise-peer-urls", peerUrl];
    await ok(
      run(restorer, ["snapshot", "restore", file, ...flags, "--initial-cluster", `${name}=${peerUrl}`]),
    );
    await server.start();
  }

  test.each([
    ["is still behind the client", 0],
    ["has passed the client's revision", 20],
  ])("a client logs in again and looks again at a restored store that %s", async (_, writes) => {
    const server = await serverOf(release);
    await enableAuth(server);
    await using operator = await connect(server.url, ROOT);
    // The client's token then names a point of the log that the restored store will not reach.
    for (let count = 0; count < 100; count++) await operator.kv.put("filler", "");
    const relay = await startRelay(server.url);
    onTestFinished(() => relay.close());
    await using client = await connect(relay.url, ANN);
    const kept = await client.lock("kept", LONG);
    const file = join(scratchDirectory(), "snapshot");
    await ok(etcdctl(server, ...AS_ROOT, "snapshot", "save", file));

    const candidate = campaign(client, "job", { id: "old", ...LONG });
    const lost = await candidate.tenure();
    const leaders = collect(client.election("job").observe());
    const events = collect(client.kv.watch("k", { fromRevision: lost.token }));
    for (let count = 0; count < 5; count++) await operator.kv.put("k", "lost");
    await until(() => events.length === 5 && leaders.length === 1);
    await operator.close();

    relay.silence();
    await restore(server, file);
    await using rival = await connect(server.url, ANN);
    const won = await rival.lock("job", { id: "new", ...LONG });
    for (let count = 0; count < writes; count++) await rival.kv.put("k", "new");
    relay.reset();
    relay.restore();

    expect([(await events.done).name, events.length]).toEqual(["CompactedError", 5]);
    expect((await ended(lost)).kind).toBe("deleted");
    await until(() => leaders.at(-1).id === "new");
    await kept.kv.put("k", "still held");
    await won.release();
    await candidate.tenure(1);
  });

  test("with auth on, a user who is not root is refused the endpoints of two clusters", async () => {
    const servers = [await serverOf(release), await serverOf(release)];
    await Promise.all(servers.map(enableAuth));
    await expect(
      connect(
        servers.map(({ url }) => url),
        ANN,
      ),
    ).rejects.toThrow("different clusters");
  });

  test("two copies of a member are refused and reported, and two addresses of one are not", async () => {
    const original = await serverOf(release);
    const twin = new ServerProcess(release, await reserveAddress("a"), []);
    onTestFinished(() => twin.remove());
    await putBack(twin, await copyOf(original));
    const relay = await startRelay(original.url);
    onTestFinished(() => relay.close());
    await (await clientOf([original, relay])).kv.put("k", "v");
    expect(findingsOf(await doctor([original, relay]))).toEqual([]);
    await expect(clientOf([original, twin])).rejects.toThrow("two copies");
    expect(findingsOf(await doctor([original, twin]))).toEqual(["member-runs-twice a"]);
  });
});

test("on etcd 3.5 with auth on, a quiet watch keeps up with compaction", async () => {
  const server = await serverOf("etcd-3.5");
  await enableAuth(server);
  const relay = await startRelay(server.url);
  onTestFinished(() => relay.close());
  await using client = await connect(relay.url, ANN);
  const { kv } = client;
  const events = collect(kv.watch("quiet", { fromRevision: (await kv.put("other", "")).revision + 1n }));
  await kv.put("quiet", "first");
  await until(() => events[0]);
  await kv.put("other", "");
  await ok(etcdctl(server, ...AS_ROOT, "compact", String((await kv.put("other", "")).revision)));
  // Nothing shows that a progress request was answered. They go every 2 s.
  await new Promise((resolve) => setTimeout(resolve, 5000));
  relay.reset();
  await until(() => kv.get("quiet"));
  await kv.put("quiet", "second");
  expect(await Promise.race([events.done, until(() => events[1]?.value)])).toBe("second");
});

test("on etcd 3.5 with auth on, doctor and import log in for the status, or say that they must", async () => {
  const server = await serverOf("etcd-3.5");
  await ok(etcdctl(server, "put", "k", "v"));
  await enableAuth(server);
  expect(await doctor(server, ...AS_ROOT)).toMatchObject({ verdict: "healthy", engine: "etcd" });
  for (const credentials of [[], ["--user", "root:wrong"], ["--user", "ann:secret"]])
    expect(findingsOf(await doctor(server, ...credentials))).toEqual(["denied"]);
  const file = join(scratchDirectory(), "backup");
  const imported = await ok(snapshot("import", file, "--from", server.url, ...AS_ROOT, "--json"));
  expect(Number(JSON.parse(imported).keys)).toBe(1);
});
