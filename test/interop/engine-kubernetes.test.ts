import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ended, LONG } from "../engine-suite/scene.js";
import { engineSuite } from "../engine-suite/suite.js";
import { isolated } from "../support/isolated.js";
import { access } from "./engine-kubernetes/access.js";
import { Cluster, driverOf, leasesOf } from "./engine-kubernetes/cluster.js";
import { leases } from "./engine-kubernetes/leases.js";
import { manual } from "./engine-kubernetes/manual.js";
import { scheduler } from "./engine-kubernetes/scheduler.js";

const timeout = 200_000;

isolated(import.meta.url, () => {
  const cluster = new Cluster();
  beforeAll(() => cluster.start(), timeout);
  afterAll(() => cluster.remove());

  describe.concurrent("on Kubernetes", { timeout }, () => {
    for (const part of [scheduler, access, leases, manual]) part(cluster);
  });
  engineSuite(driverOf(cluster), { timeout });

  test("a tenure outlives a restart of the API server, and still hears of its loss", {
    timeout,
  }, async (context) => {
    const client = await cluster.connect(context);
    const tenure = await client.lock("restart", LONG);
    await cluster.api.program.kill();
    await cluster.api.start();
    expect(await client.election("restart").leader()).toMatchObject({ token: tenure.token });
    expect(tenure.held).toBe(true);
    await cluster.must("DELETE", `${leasesOf()}/restart`);
    expect((await ended(tenure)).kind).toBe("deleted");
  });
});
