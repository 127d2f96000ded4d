// The examples of docs/kubernetes.md, and the commands.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { TENURE } from "../../../harness/servers.js";
import { Scene } from "../../cli/harness.js";
import { ended, LONG, queueUp } from "../../engine-suite/scene.js";
import { programPath } from "../../support/programs.js";
import { granted, tokenOf } from "./access.js";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const blocks = (language) =>
  [...readFileSync(`${ROOT}/docs/kubernetes.md`, "utf8").matchAll(/^```(\w+)\n(.*?)^```/gms)]
    .filter((match) => match[1] === language)
    .map((match) => match[2]);

export function manual(cluster) {
  const shell = (scene, script, KUBECONFIG = cluster.api.kubeconfig) => {
    const prelude = `tenure() { "${process.execPath}" "${TENURE}" "$@"; }; kubectl() { "${programPath("kubectl")}" "$@"; }`;
    return scene
      .spawn(["sh", "-ec", `${prelude}\n${script}`], { env: { KUBECONFIG, HOME: scene.path } })
      .result();
  };

  test("the page's examples run with the page's Role", async (context) => {
    const scene = new Scene(context, "");
    const applied = await shell(
      scene,
      `kubectl apply --validate=false -f ${cluster.write(blocks("yaml")[0])}`,
    );
    expect(applied.code, applied.stderr).toBe(0);
    await granted(cluster, "system:serviceaccount:default:my-app", "watch", "scheduler");
    const [, KUBECONFIG] = cluster.endpoint({ user: { token: await tokenOf(cluster, "my-app") } }).split("=");
    const node = [process.execPath, "--input-type=module", "--eval", blocks("js")[0]];
    const program = await scene.spawn(node, { cwd: ROOT, env: { KUBECONFIG } }).result();
    expect(program).toEqual({ code: 0, stdout: "default/scheduler\nweb-1\n", stderr: "" });
    const commands = await shell(scene, blocks("sh")[0], KUBECONFIG);
    expect(commands).toMatchObject({ code: 0, stdout: expect.stringMatching(/^token \d+\n$/) });
  });

  test("the page's command takes a Lease from its holder", async (context) => {
    const client = await cluster.connect(context);
    const tenure = await client.lock("stuck", LONG);
    const waiter = await queueUp(client, "stuck");
    expect((await shell(new Scene(context, ""), blocks("sh")[1])).code).toBe(0);
    expect((await ended(tenure)).message).toMatch(/was (cleared|overwritten)/);
    await waiter.outcome;
  });

  test("tenure run hands over, lock finds it busy, leader names the holder, and get is refused", async (context) => {
    const scene = new Scene(context, cluster.endpoint());
    const job = ["--ttl", "60s", "--", "sh", "-c", 'echo "$TENURE_TOKEN"; exec sleep 600'];
    const start = (id) => scene.spawn([process.execPath, TENURE, "run", "cron", "--id", id, ...job]);
    const first = start("a");
    await scene.until(() => first.stdout);
    const second = start("b");
    await scene.until(() => second.stderr);
    const [leader, lock, get] = await Promise.all(
      ["leader cron", "lock cron --no-wait -- true", "get key"].map((line) => scene.run(line.split(" "))),
    );
    expect([leader.stdout, second.stdout]).toEqual([`a (token ${first.stdout.trim()})\n`, ""]);
    expect(lock.code, lock.stderr).toBe(124);
    expect(get).toMatchObject({ code: 1, stderr: expect.stringContaining("kv does not work on Kubernetes") });
    first.child.kill("SIGTERM");
    await scene.until(() => second.stdout);
    expect(BigInt(second.stdout)).toBeGreaterThan(BigInt(first.stdout));
    second.child.kill("SIGTERM");
    await second.closed;
    expect((await scene.run(["leader", "cron"])).code).toBe(3);
  });
}
