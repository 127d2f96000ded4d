import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../../harness/servers.js";
import { isolated } from "../support/isolated.js";
import { Program } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";

/** What `kubeadm init` says of this external etcd before it begins. */
async function preflight(url) {
  const directory = scratchDirectory();
  const apiVersion = "kubeadm.k8s.io/v1beta4";
  const documents = [
    {
      apiVersion,
      kind: "InitConfiguration",
      localAPIEndpoint: { advertiseAddress: "192.0.2.1" },
      nodeRegistration: { criSocket: `unix://${directory}/none.sock` },
    },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: "v1.34.0",
      etcd: { external: { endpoints: [url] } },
    },
  ];
  const config = join(directory, "kubeadm.yaml");
  writeFileSync(config, documents.map((each) => JSON.stringify(each)).join("\n---\n"));
  // The other checks are of the machine, which is no Kubernetes node.
  const args = [
    "init",
    "phase",
    "preflight",
    "--dry-run",
    "--ignore-preflight-errors=all",
    "--config",
    config,
  ];
  const kubeadm = new Program("kubeadm", args, {
    env: { KUBEADM_INIT_DRYRUN_DIR: directory, HOME: directory },
  });
  expect(await kubeadm.exited, kubeadm.output).toEqual([0, null]);
  return kubeadm.output;
}

isolated(import.meta.url, () => {
  test.for([
    ["tenure", true],
    ["etcd", false],
  ])("kubeadm takes %s as an external etcd: %s", async ([program, taken]) => {
    const server = await startServer(program);
    onTestFinished(() => server.remove());
    const output = await preflight(server.url);
    expect(!output.includes("ExternalEtcdVersion"), output).toBe(taken);
  });
});
