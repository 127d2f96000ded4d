import { expect, test } from "vitest";
import { startRelay } from "../../harness/relay.js";
import { readProcesses } from "../../src/tools/guard/processes.js";
import { jsonLines, overlapOf } from "./harness.js";

/** Long enough that a loaded machine does not end a tenure before the fault does. */
const TTL = ["--ttl", "4s"];

/** `a` runs the stubborn job through a relay, and `b` waits. */
async function twoContenders(scene, { onTestFinished }, verb, flags = TTL) {
  const relay = await startRelay(scene.env.TENURE_ENDPOINTS);
  onTestFinished(() => relay.close());
  const a = scene.contend(verb, "a", [...flags, "--endpoints", relay.url]);
  const first = await scene.job("a");
  const b = scene.contend(verb, "b", ["--grace", "0"]);
  await scene.says(b, `waiting for ${scene.name}, which a holds with token ${first.token}`);
  const guard = async () => {
    const all = await readProcesses();
    const job = all.filter(({ pid }) => first.pids.includes(pid)).flatMap(({ pid, parent }) => [pid, parent]);
    return all.find(({ pid, parent }) => parent === a.child.pid && !job.includes(pid)).pid;
  };
  const handedOver = async () => {
    const second = await scene.job("b");
    expect(await first.running()).toBe(false);
    expect(overlapOf(scene.beats(), "a")).toEqual([]);
    expect(second.token).toBeGreaterThan(first.token);
    return second;
  };
  return { relay, a, b, first, guard, handedOver };
}

/** What happens to a job that ignores SIGTERM and has a grandchild, when its holder meets a fault. */
export function handoverSuite(sceneFor) {
  test("the network goes silent; once it is back, run campaigns and wins again", async (context) => {
    const scene = sceneFor(context);
    const { relay, a, b, handedOver } = await twoContenders(scene, context, "run");
    relay.silence();
    const second = await handedOver();
    await scene.says(a, "lease was not renewed in time");
    relay.restore();
    await scene.says(a, "which b holds");
    b.child.kill("SIGINT");
    await scene.job("a", second.token);
    expect(await second.running()).toBe(false);
  });

  test("tenure is frozen; once thawed, lock exits with 123", async (context) => {
    const scene = sceneFor(context);
    const { a, handedOver } = await twoContenders(scene, context, "lock");
    a.child.kill("SIGSTOP");
    await handedOver();
    await scene.says(a, "the guard killed the command");
    a.child.kill("SIGCONT");
    expect(await a.closed).toBe(123);
    expect(a.stderr).toContain(`lost ${scene.name}`);
  });

  test("tenure is killed with SIGKILL", async (context) => {
    const scene = sceneFor(context);
    const { a, handedOver } = await twoContenders(scene, context, "run");
    a.child.kill("SIGKILL");
    await handedOver();
    await scene.says(a, `tenure (pid ${a.child.pid}) has died`);
  });

  test.for([
    ["SIGKILL", "its guard process died (SIGKILL)"],
    ["SIGSTOP", "its guard process stopped answering"],
  ])("the guard gets %s", async ([signal, reason], context) => {
    const scene = sceneFor(context);
    const { a, guard, handedOver } = await twoContenders(scene, context, "lock");
    process.kill(await guard(), signal);
    await handedOver();
    expect(await a.closed).toBe(123);
    expect(a.stderr).toContain(reason);
  });

  test("tenure and the guard are killed together", async (context) => {
    const scene = sceneFor(context);
    const { a, guard, handedOver } = await twoContenders(scene, context, "run");
    const pids = [await guard(), a.child.pid];
    for (const signal of ["SIGSTOP", "SIGKILL"]) for (const pid of pids) process.kill(pid, signal);
    await handedOver();
  });

  test("the anchor is killed", async (context) => {
    const scene = sceneFor(context);
    const { a, first, handedOver } = await twoContenders(scene, context, "run");
    const group = (await readProcesses()).filter(({ group }) => first.pids.includes(group));
    const family = group.map(({ pid }) => pid);
    const anchor = group.find(({ pid, parent }) => !first.pids.includes(pid) && !family.includes(parent));
    process.kill(anchor.pid, "SIGKILL");
    await handedOver();
    expect(await a.closed).toBe(137);
  });

  test("tenure gets SIGTERM, and keeps its lease through a grace longer than the TTL", async (context) => {
    const scene = sceneFor(context);
    const { a, handedOver } = await twoContenders(scene, context, "run", [...TTL, "--grace", "5s"]);
    a.child.kill("SIGTERM");
    await handedOver();
    expect(await a.closed).toBe(137);
    expect(a.stderr).not.toContain("lost");
  });

  test("the key is deleted: the job is killed, though its lease had long to run", async (context) => {
    const scene = sceneFor(context);
    const { a, first } = await twoContenders(scene, context, "run", ["--ttl", "1h", "--grace", "1h"]);
    const { stdout } = await scene.run(["get", `${scene.name}/`, "--prefix", "--json"]);
    await scene.run([
      "del",
      jsonLines(stdout).find((entry) => entry.createRevision === String(first.token)).key,
    ]);
    expect((await scene.job("b")).token).toBeGreaterThan(first.token);
    await scene.says(a, "was deleted at revision");
    expect(await first.running()).toBe(false);
    await scene.says(a, "which b holds");
  });

  test("a restart with --replace-stale does not wait for its old lease", async (context) => {
    const scene = sceneFor(context);
    const flags = ["--ttl", "1h", "--grace", "1h", "--replace-stale"];
    const a = scene.contend("run", "a", flags);
    const first = await scene.job("a");
    a.child.kill("SIGKILL");
    scene.contend("run", "b", [...flags, "--id", "a"]);
    expect((await scene.job("b")).token).toBeGreaterThan(first.token);
    expect(overlapOf(scene.beats(), "a")).toEqual([]);
  });
}
