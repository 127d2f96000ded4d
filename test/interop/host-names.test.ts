// One host name with an address for each member, through the system's own resolver.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { makeDirectory } from "../../harness/directory.js";
import { makePki, serverFlags } from "../../harness/pki.js";
import { reservePort } from "../../harness/ports.js";
import { Passage } from "../../harness/relay.js";
import { startCluster } from "../../harness/servers.js";
import { connect } from "../../src/client/index.js";
import { renewal } from "../engine-suite/scene.js";
import { tenure } from "../support/commands.js";
import { startConsul } from "../support/consul.js";
import { assertIsolated, isolated } from "../support/isolated.js";
import { scratchDirectory } from "../support/scratch.js";
import { Cluster } from "./engine-kubernetes/cluster.js";

/** An API server's own certificate has this name. */
const NAME = "kubernetes";
const ADDRESSES = ["127.0.0.2", "127.0.0.3", "127.0.0.4"];

isolated(import.meta.url, () => {
  const files = makeDirectory();
  const hosts = join(files.path, "hosts");
  const publish = (addresses) =>
    writeFileSync(
      hosts,
      ["127.0.0.1 localhost", ...addresses.map((each) => `${each} ${NAME}`), ""].join("\n"),
    );

  // The namespace has mounts of its own, so nothing outside it sees these.
  beforeAll(() => {
    assertIsolated();
    publish([]);
    writeFileSync(join(files.path, "host.conf"), "multi on\n");
    for (const name of ["hosts", "host.conf"])
      execFileSync("mount", ["--bind", join(files.path, name), `/etc/${name}`]);
  });
  afterAll(() => files.remove());

  /** Gives each URL an address, all with one port. A frozen one takes connections and passes nothing on. */
  async function fronts(urls) {
    const [port, frozen, passages] = [await reservePort(), new Set(), new Map()];
    let used: string | undefined;
    for (const [at, address] of ADDRESSES.entries()) {
      const server = createServer((socket) => {
        const passage = new Passage(socket, urls[at % urls.length], () => passages.delete(passage));
        passages.set(passage, address);
        passage.hold({ requests: frozen.has(address), responses: frozen.has(address) });
        socket.on("data", () => (used = address));
      });
      await once(server.listen(port, address), "listening");
      onTestFinished(() => void server.close());
    }
    onTestFinished(() => {
      for (const passage of passages.keys()) passage.reset();
    });
    const freeze = (address = used) => {
      frozen.add(address);
      for (const [passage, at] of passages)
        if (at === address) passage.hold({ requests: true, responses: true });
    };
    return { port, freeze };
  }

  /** The address in use freezes, and then the other too, by when the name has a third. */
  async function expectToOutliveFreezes(open, { freeze }) {
    publish(ADDRESSES.slice(0, 2));
    await using client = await open();
    const lock = await client.lock("job", { ttl: 15_000 });
    await renewal(lock);
    freeze();
    await renewal(lock);
    publish(ADDRESSES.slice(1));
    for (const address of ADDRESSES.slice(0, 2)) freeze(address);
    await renewal(lock);
    expect(lock.held).toBe(true);
  }

  test("a holder on Tenure outlives frozen addresses, and the certificate must be for the name", async () => {
    const pki = await makePki(scratchDirectory());
    const tls = await pki.issue("client");
    const files = await pki.issue("server", { hosts: [NAME, "127.0.0.1"] });
    const { members, remove } = await startCluster(
      "tenure",
      3,
      [...serverFlags(files), ...serverFlags(files, "peer-")],
      tls,
    );
    onTestFinished(remove);
    const front = await fronts(members.map(({ url }) => url));
    const lines = ADDRESSES.map((each) => `${each} other\n`);
    writeFileSync(hosts, lines.join(""));
    await expect(connect(`https://other:${front.port}`, { tls })).rejects.toThrow(
      /at 127\.0\.0\.3: .*certificate/,
    );
    await expectToOutliveFreezes(() => connect(`https://${NAME}:${front.port}`, { tls }), front);
  }, 120_000);

  test("a holder on Consul outlives frozen addresses", async () => {
    const consul = await startConsul();
    onTestFinished(() => consul.remove());
    const front = await fronts(consul.members.map(({ url }) => url));
    await expectToOutliveFreezes(() => connect(`consul://${NAME}:${front.port}`), front);
  }, 120_000);

  test("two Consul datacenters behind one name are refused, also when one is silent at first", async () => {
    const datacenters = [await startConsul(), await startConsul()];
    for (const { remove } of datacenters) onTestFinished(remove);
    const [ours, stranger] = datacenters.map(({ members }) => members[0]);
    const endpoint = `consul://${NAME}:${(await fronts([ours.url, stranger.url])).port}`;
    publish(ADDRESSES.slice(0, 2));
    await expect(connect(endpoint)).rejects.toThrow("different datacenters");
    stranger.freeze();
    await using client = await connect(endpoint, { timeout: 4000 });
    stranger.thaw();
    ours.freeze();
    await expect(client.kv.get("k")).rejects.toThrow("it is of another datacenter");
  }, 120_000);

  test("doctor finds two clusters behind one name", async () => {
    const clusters = [await startCluster("tenure", 1), await startCluster("tenure", 1)];
    for (const { remove } of clusters) onTestFinished(remove);
    const { port } = await fronts(clusters.map(({ endpoints }) => endpoints));
    publish(ADDRESSES.slice(0, 2));
    const { code, stdout } = await tenure({ url: `http://${NAME}:${port}` }, "doctor", "--json");
    expect([code, stdout]).toEqual([3, expect.stringContaining("foreign-endpoint")]);
  }, 120_000);

  test("a holder on Kubernetes outlives frozen addresses", async () => {
    const cluster = new Cluster();
    onTestFinished(() => cluster.remove());
    await cluster.start();
    const front = await fronts([cluster.api.url]);
    await expectToOutliveFreezes(
      () => connect(cluster.endpoint({ url: `https://${NAME}:${front.port}` })),
      front,
    );
  }, 240_000);
});
