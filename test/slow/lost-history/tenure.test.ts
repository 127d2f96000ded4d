// The commands and the curator on a real member that loses its data. The rules are in sim/scenarios/lost-history.

import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../../harness/relay.js";
import { endOnExit, TENURE } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { startCurator } from "../../../src/curator/index.js";
import { follow, ManualNode } from "../../curator/stage.js";
import { LONG } from "../../engine-suite/scene.js";
import { Child } from "../../support/child.js";
import { clientOf, wipe } from "../../support/commands.js";
import { doctor, findingsOf } from "../../support/doctor.js";
import { copyOf, putBack, serverOf } from "../../support/lost-history.js";
import { prepared } from "../../support/members.js";

function command({ url }, name, ...args) {
  const run = new Child([process.execPath, TENURE, name, "--endpoints", url, ...args]);
  endOnExit(run.child);
  const exited = once(run.child, "exit");
  onTestFinished(() => Promise.all([exited, run.child.kill()]));
  return run;
}

test.each(["wiped", "put back from a copy"])(
  "run, watch and the curator go on after a member is %s",
  async (fate) => {
    const server = await serverOf("tenure");
    const copy = await copyOf(server);
    const client = await clientOf(server);
    const { revision } = await client.kv.put("k", "lost");
    const watch = command(server, "watch", "k", "--from-revision", String(revision));
    const job = command(
      server,
      "run",
      "job",
      "--ttl",
      "5m",
      "--",
      "sh",
      "-c",
      "echo $TENURE_TOKEN; exec sleep 300",
    );
    await using curator = await startCurator(client, { listen: "http://127.0.0.1:0", ...LONG });
    await until(() => watch.stdout.includes("lost") && job.stdout && curator.leader);
    const { token } = curator.leader;
    await until(async () => (await new ManualNode("lost").register(curator)).status === 200);

    const before = await follow(`${curator.address}/v1/watch`);
    const { sequence, check } = await until(() => before.find(({ type }) => type === "progress"));

    await server.kill();
    wipe(server);
    await (fate === "wiped" ? server.start() : putBack(server, copy));

    await until(() => watch.stderr.includes("what was printed may be undone"));
    await client.kv.put("k", "new");
    await until(() => watch.stdout.includes("new"));
    const [, first, second] = await until(() => /^(\d+)\n(\d+)\n$/.exec(job.stdout));
    expect(BigInt(second)).toBeGreaterThan(BigInt(first));
    await until(() => curator.leader?.token > token);
    await until(async () => (await new ManualNode("new").register(curator)).status === 200);
    // The registry has reached the same sequence again, by another change.
    const lines = await follow(`${curator.address}/v1/watch?after=${sequence}&check=${check}`);
    await until(() => lines.at(-1)?.type === "progress");
    expect(lines.slice(0, 3)).toMatchObject([{ type: "reset" }, { node: { name: "new" } }, { sequence }]);
  },
);

test("two copies of a member are refused and reported, and two addresses of one are not", async () => {
  const original = await serverOf("tenure");
  const twin = await prepared("a", ["--initial-advertise-peer-urls", original.peerUrl]);
  await putBack(twin, await copyOf(original));
  const relay = await startRelay(original.url);
  onTestFinished(() => relay.close());
  await clientOf([original, relay]);
  expect(findingsOf(await doctor([original, relay]))).toEqual([]);
  await expect(clientOf([original, twin])).rejects.toThrow("two copies");
  expect(findingsOf(await doctor([original, twin]))).toEqual(["member-runs-twice a"]);
});
