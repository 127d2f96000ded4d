// What is particular to Lease objects.
import { expect, test } from "vitest";
import { startRelay } from "../../../harness/relay.js";
import { until } from "../../../harness/until.js";
import { campaign, ended, LONG, queueUp, renewal } from "../../engine-suite/scene.js";
import { leasesOf } from "./cluster.js";

export function leases(cluster) {
  const remote = async (context) => {
    const relay = await startRelay(cluster.api.url);
    context.onTestFinished(() => relay.close());
    return { relay, client: await cluster.connect(context, { url: relay.url }) };
  };
  const plant = (name, spec) => cluster.must("POST", leasesOf(), { metadata: { name }, spec });

  test("the token is the acquiring write's version, and rises when the Lease is made again", async (context) => {
    const client = await cluster.connect(context);
    const { resourceVersion } = (await cluster.must("GET", leasesOf())).metadata;
    const query = `?watch=true&fieldSelector=metadata.name=remade&resourceVersion=${resourceVersion}`;
    const events = await cluster.api.open("GET", leasesOf() + query);
    context.onTestFinished(() => void events.destroy());
    let text = "";
    events.on("data", (chunk) => (text += chunk));
    const first = await client.lock("remade", { ...LONG, id: "Web 1/ü" });
    await until(() => text.includes("\n"));
    const { metadata, spec } = JSON.parse(text.split("\n")[0]).object;
    expect([BigInt(metadata.resourceVersion), spec.holderIdentity]).toEqual([first.token, "Web 1/ü"]);
    await first.release();
    await cluster.must("DELETE", `${leasesOf()}/remade`);
    expect((await client.lock("remade", LONG)).token).toBeGreaterThan(first.token);
  });

  test("a renewal does not revive a deleted Lease, and a waiter outwaits its holder", async (context) => {
    const [direct, { client, relay }] = await Promise.all([cluster.connect(context), remote(context)]);
    const old = await client.lock("deleted", { ttl: 6000 });
    const waiter = await queueUp(direct, "deleted");
    relay.silence("responses");
    await cluster.must("DELETE", `${leasesOf()}/deleted`);
    const next = await waiter.outcome;
    expect([old.held, old.signal.reason.kind]).toEqual([false, "expired"]);
    expect(next.token).toBeGreaterThan(old.token);
    expect((await cluster.lease("deleted")).spec.leaseTransitions).toBe(0);
    relay.restore();
  });

  test("others' labels end no tenure and are kept; a cut duration ends it", async (context) => {
    const client = await cluster.connect(context);
    const tenure = await client.lock("labelled", { ttl: 6000, value: "here" });
    await cluster.edit("labelled", ({ metadata }) => Object.assign(metadata, { labels: { team: "a" } }));
    await renewal(tenure);
    expect((await cluster.lease("labelled")).metadata.labels).toEqual({ team: "a" });
    expect(await client.election("labelled").leader()).toMatchObject({ token: tenure.token, value: "here" });
    await cluster.edit("labelled", ({ spec }) => Object.assign(spec, { leaseDurationSeconds: 2 }));
    expect((await ended(tenure)).message).toContain("had its duration cut");
  });

  for (const year of [1999, 2999]) {
    test(`a holder whose clock says ${year} is left alone while it renews, and then replaced`, async (context) => {
      const [client, name] = [await cluster.connect(context), `skewed-${year}`];
      const at = (second) => new Date(Date.UTC(year, 0, 1, 0, 0, second)).toISOString().replace("Z", "000Z");
      await plant(name, { holderIdentity: "skewed", leaseDurationSeconds: 5, renewTime: at(0) });
      expect(await client.tryLock(name)).toBeUndefined();
      const waiter = await queueUp(client, name);
      let renewedAtMs = performance.now();
      for (let second = 1; second <= 7; second++) {
        await until(() => performance.now() > renewedAtMs + 1000);
        renewedAtMs = performance.now();
        await cluster.edit(name, ({ spec }) => Object.assign(spec, { renewTime: at(second) }));
      }
      expect(await client.election(name).leader()).toEqual(waiter.holder);
      await waiter.outcome;
      expect(performance.now() - renewedAtMs).toBeGreaterThanOrEqual(5000);
    });
  }

  test("a new client sees that a holder is long dead, and tryLock outwaits it", async (context) => {
    await plant("abandoned", { holderIdentity: "gone", leaseDurationSeconds: 2 });
    const plantedAtMs = performance.now();
    await until(() => performance.now() > plantedAtMs + 4100);
    const client = await cluster.connect(context);
    const startMs = performance.now();
    expect(await client.election("abandoned").leader()).toBeUndefined();
    expect((await client.tryLock("abandoned", LONG)).held).toBe(true);
    expect(performance.now() - startMs).toBeGreaterThanOrEqual(2000);
  });

  test("at a loss all work is told at once, before the successor starts, though one hook hangs", async (context) => {
    const [direct, { client, relay }] = await Promise.all([cluster.connect(context), remote(context)]);
    const old = await campaign(client, "hooks", { ttl: 6000 }).tenure();
    const [log, hung] = [[], new AbortController()];
    old.defer(() => log.push("first"));
    old.defer(() => log.push("hanging") && ended(hung));
    old.defer(() => log.push("last"));
    relay.silence();
    const next = await direct.lock("hooks", LONG);
    expect([old.held, log.sort()]).toEqual([false, ["first", "hanging", "last"]]);
    expect(next.token).toBeGreaterThan(old.token);
    relay.restore();
    hung.abort();
    await old.release();
    expect(await direct.election("hooks").leader()).toMatchObject({ token: next.token });
  });

  test("what Kubernetes cannot take is refused with the reason", async (context) => {
    const client = await cluster.connect(context);
    expect(() => client.election("Jobs/Nightly")).toThrow(/cannot name a Kubernetes Lease.*"jobs-nightly"/);
    expect((await client.lock(`a.${"b".repeat(251)}`, { ttl: client.capabilities.maxTtl })).held).toBe(true);
    await expect(client.lock("large", { value: "x".repeat(300_000) })).rejects.toThrow(
      /annotations: Too long/,
    );
    const lost = await cluster.connect(context, { namespace: "absent" });
    await expect(lost.lock("job")).rejects.toThrow('namespaces "absent" not found');
  });
}
