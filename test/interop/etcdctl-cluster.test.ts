import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { until } from "../../harness/until.js";
import { isolated } from "../support/isolated.js";
import { leaderOf, started, statusOf } from "../support/members.js";

/** Resolves to the lines that it printed, and rejects if it fails. */
async function etcdctl({ url }, ...args) {
  const options = { env: { ...process.env, ETCDCTL_API: "3" }, timeout: 30_000 };
  const flags = ["--endpoints", url, "--dial-timeout=20s", "--command-timeout=20s"];
  const { stdout, stderr } = await promisify(execFile)("etcdctl", [...flags, ...args], options);
  return (stdout + stderr).trimEnd().split("\n");
}

isolated(import.meta.url, () => {
  test("etcdctl lists, checks and moves the leader of three members", async () => {
    const members = await started(3);
    const leader = await leaderOf(members);
    const follower = members.find((member) => member !== leader);
    await until(async () =>
      (await statusOf(follower)).members.every(({ clientUrls }) => clientUrls.length > 0),
    );
    const ids = new Map();
    for (const member of members) ids.set(member, (await statusOf(member)).id);

    expect((await etcdctl(follower, "member", "list")).sort()).toEqual(
      members
        .map((each) => `${ids.get(each)}, started, ${each.name}, ${each.peerUrl}, ${each.url}, false`)
        .sort(),
    );

    const health = await etcdctl(follower, "endpoint", "health", "--cluster");
    expect(health.map((line) => line.split(": ")[0]).sort()).toEqual(
      members.map(({ url }) => `${url} is healthy`).sort(),
    );

    const leading = async () => {
      const rows = (await etcdctl(follower, "endpoint", "status", "--cluster")).map((line) =>
        line.split(", "),
      );
      expect(rows).toHaveLength(3);
      return rows.filter((row) => row[4] === "true").map(([url, id]) => [url, id]);
    };
    expect(await leading()).toEqual([[leader.url, ids.get(leader)]]);
    expect(await etcdctl(leader, "move-leader", ids.get(follower))).toEqual([
      `Leadership transferred from ${ids.get(leader)} to ${ids.get(follower)}`,
    ]);
    expect(await leading()).toEqual([[follower.url, ids.get(follower)]]);
  });
});
