// client-go's election, as kube-scheduler runs it.
import { expect, test } from "vitest";
import { startRelay } from "../../../harness/relay.js";
import { until } from "../../../harness/until.js";
import { campaign, collect, LONG, queueUp } from "../../engine-suite/scene.js";
import { Program } from "../../support/programs.js";
import { leasesOf } from "./cluster.js";

const NAME = "kube-scheduler";
const SYSTEM = { namespace: "kube-system" };
const TIMING = ["lease-duration=8s", "renew-deadline=6s", "retry-period=500ms"];

export function scheduler(cluster) {
  test("kube-scheduler and this library take turns, and neither starts early", async (context) => {
    const relay = await startRelay(cluster.api.url);
    context.onTestFinished(() => relay.close());
    const [direct, remote] = await Promise.all(
      [SYSTEM, { ...SYSTEM, url: relay.url }].map((settings) => cluster.connect(context, settings)),
    );
    const observed = collect(direct.election(NAME).observe());
    const first = await remote.lock(NAME, { id: "node-1", value: "ours", ttl: 6000 });
    const flags = [`--kubeconfig=${cluster.api.kubeconfig}`, "--secure-port=0"];
    const go = new Program(NAME, [...flags, ...TIMING.map((each) => `--leader-elect-${each}`)]);
    context.onTestFinished(() => go.kill());
    const leads = () => /successfully acquired lease/i.test(go.output);
    const renewals = async (count) => {
      const times = new Set();
      await go.until(
        async () => times.add((await cluster.lease(NAME, "kube-system")).spec.renewTime).size > count,
      );
    };

    // It waits for longer than either duration while we renew, and takes over only after we gave up.
    await go.until(() => /attempting to acquire/i.test(go.output));
    await renewals(5);
    expect([first.held, leads()]).toEqual([true, false]);
    relay.silence();
    await until(leads);
    expect([first.held, first.signal.reason.kind]).toEqual([false, "expired"]);
    relay.restore();

    // Our annotation is still there, and is not taken for its own.
    const waiter = await queueUp(direct, NAME, { ...LONG, id: "node-2" });
    const { spec, metadata } = await cluster.lease(NAME, "kube-system");
    expect(metadata.annotations["tenure/claim"]).toContain("ours");
    expect(waiter.holder).toMatchObject({ id: spec.holderIdentity, value: "" });
    expect(waiter.holder.token).toBeGreaterThan(first.token);
    await renewals(18);
    expect(observed.map(({ id }) => id)).toEqual(["node-1", spec.holderIdentity]);

    // It makes a deleted Lease again and goes on leading, so a waiter must not step in.
    await cluster.must("DELETE", `${leasesOf("kube-system")}/${NAME}`);
    await renewals(2);
    expect([waiter.tenure, go.running]).toEqual([undefined, true]);

    go.child.kill("SIGSTOP");
    const frozenAtMs = performance.now();
    const second = await waiter.outcome;
    expect(performance.now() - frozenAtMs, "its renew deadline has passed").toBeGreaterThan(6000);
    expect(second.token).toBeGreaterThan(observed.findLast(({ id }) => id !== "node-2").token);
    go.child.kill("SIGCONT");
    await go.exited;
    expect(go.output).toMatch(/leaderelection lost/i);
    expect(await direct.election(NAME).leader()).toMatchObject({ id: "node-2", token: second.token });
  });

  test("a release by either side lets the other in with no wait for the duration", async (context) => {
    const client = await cluster.connect(context, SYSTEM);
    const ours = await client.lock("handover", LONG);
    const flags = [
      "resource-name=handover",
      "lease-duration=300s",
      "renew-deadline=60s",
      "retry-period=500ms",
    ];
    const go = new Program(NAME, [
      ...[`--kubeconfig=${cluster.api.kubeconfig}`, "--secure-port=0"],
      ...flags.map((each) => `--leader-elect-${each}`),
    ]);
    context.onTestFinished(() => go.kill());
    await go.until(() => /attempting to acquire/i.test(go.output));
    await ours.release();
    await go.until(() => /successfully acquired lease/i.test(go.output));
    const run = campaign(client, "handover");
    await until(() => run.followed[0]);
    await go.kill("SIGTERM");
    expect((await run.tenure()).token).toBeGreaterThan(run.followed[0].token);
  });
}
