// The manifests on Kubernetes' own API server and controllers. The test stands in for the kubelets.
import { dirname } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../../../harness/servers.js";
import { isolated } from "../../support/isolated.js";
import { startApiServer } from "../../support/kubernetes.js";
import { Program, programPath } from "../../support/programs.js";
import { examples, launch, makeShell, PATIENTLY, SLOW } from "./harness.js";

const PODS = "/api/v1/namespaces/tenure/pods";
const NAMES = ["tenure-0", "tenure-1", "tenure-2"];

isolated(import.meta.url, () => {
  test("all pods start at once, and an upgrade never takes a second one down", SLOW, async () => {
    const store = await startServer("etcd");
    onTestFinished(() => store.remove());
    const api = await startApiServer(store.url);
    onTestFinished(() => api.remove());
    const flags = ["--controllers=statefulset,disruption", "--leader-elect=false", "--secure-port=0"];
    const controllers = new Program("kube-controller-manager", [`--kubeconfig=${api.kubeconfig}`, ...flags]);
    onTestFinished(() => controllers.kill());
    const PATH = `${dirname(programPath("kubectl"))}:${process.env.PATH}`;
    const { cwd, env, sh } = makeShell({ KUBECONFIG: api.kubeconfig, PATH });

    // The page's namespace admits only pods of the restricted standard.
    expect(await sh(examples("Kubernetes")[0])).not.toMatch(/warning/i);
    const misspelt = "sed s/fsGroup:/fsGrup:/ deploy/kubernetes.yaml | kubectl apply -n tenure -f -";
    await expect(sh(misspelt)).rejects.toThrow(/unknown field/);

    const pods = async () => (await api.call("GET", PODS)).body.items;
    const images = async () => (await pods()).map(({ spec }) => spec.containers[0].image.split(":").at(-1));
    const report = async (name, status) => {
      const { body } = await api.call("GET", `${PODS}/${name}`);
      body.status = { phase: "Running", conditions: [{ type: "Ready", status }] };
      expect((await api.call("PUT", `${PODS}/${name}/status`, body)).status).toBe(200);
    };
    await expect
      .poll(async () => (await pods()).map(({ metadata }) => metadata.name), PATIENTLY)
      .toEqual(NAMES);
    for (const name of NAMES) await report(name, name === "tenure-0" ? "False" : "True");

    const script = examples("On Kubernetes")[0].replace(/sleep \d+/, "sleep 0.2");
    const upgrade = launch(["sh", "-ec", script], { cwd, env });
    const heldAt = async (...tags) => {
      await expect.poll(images, PATIENTLY).toEqual(tags);
      upgrade.output = "";
      await expect.poll(() => upgrade.output, PATIENTLY).toMatch(/(disruption budget.*){2}/s);
      expect(await images()).toEqual(tags);
    };
    const [old] = await images();
    await heldAt(old, old, old);
    await report("tenure-0", "True");
    await heldAt(old, old, "NEW");
    await report("tenure-2", "True");
    await heldAt(old, "NEW", "NEW");
    await report("tenure-1", "True");
    expect(await upgrade.closed).toBe(0);
    await expect.poll(images, PATIENTLY).toEqual(["NEW", "NEW", "NEW"]);
  });
});
