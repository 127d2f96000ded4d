import { expect, onTestFinished, test } from "vitest";
import { startServer } from "../../harness/servers.js";
import { marks } from "../../src/base/coverage.js";
import { connect } from "../../src/client/index.js";
import { LONG, queueUp } from "../engine-suite/scene.js";

const counts = () =>
  ["client: sent a batch", "client: the server did not see a wait through"].map(
    (name) => marks.get(name) ?? 0,
  );

test.for([
  ["tenure", [true, false]],
  ["etcd", [false, true]],
])(
  "on %s, the library takes the short cuts that there are, and each write lands once",
  async ([program, taken]) => {
    const server = await startServer(program);
    onTestFinished(() => server.remove());
    await using client = await connect(server.url, { timeout: 60_000 });
    const before = counts();
    const holder = await client.lock("job", LONG);
    const next = await queueUp(client, "job");
    await Promise.all(Array.from({ length: 600 }, (_, at) => holder.kv.put(`k/${at}`, `${at}`)));
    const { entries } = await client.kv.list("k/");
    expect(entries.filter(({ key, value, version }) => key === `k/${value}` && version === 1n)).toHaveLength(
      600,
    );
    await holder.release();
    await next.outcome;
    expect(next.tenure.token).toBeGreaterThan(holder.token);
    expect(counts().map((count, at) => count > before[at])).toEqual(taken);
  },
);
