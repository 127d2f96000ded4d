import { expect, test } from "vitest";
import { commandSuite } from "../cli/command.suite.js";
import { overlapOf, scenesOn } from "../cli/harness.js";

const sceneFor = scenesOn("etcd");

commandSuite(sceneFor);

test.concurrent("the overlap checker can fail: a killed `etcdctl lock` leaves its job running", async (context) => {
  const scene = sceneFor(context);
  const command = [
    "etcdctl",
    "--endpoints",
    scene.env.TENURE_ENDPOINTS,
    "lock",
    "--ttl=4",
    scene.name,
    "./job.sh",
  ];
  const a = scene.spawn(command, { env: { ETCDCTL_API: "3", WHO: "a" } });
  const first = await scene.job("a");
  const b = scene.contend("lock", "b", ["--grace", "0"]);
  await scene.says(b, "waiting for");
  a.child.kill("SIGKILL");
  await scene.job("b");
  await scene.until(() => overlapOf(scene.beats(), "a").length > 0);
  expect(await first.running()).toBe(true);
});
