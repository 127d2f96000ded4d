// A Consul that was wiped counts its index from the start again, and so can repeat one.
import { expect, test } from "vitest";
import { connected, lockKey } from "./consul.fixture.js";

/** The query that is waiting has its answer already. */
const TWO_WAITS_MS = 21_000;
const claim = (id) => ({ id, value: "", ttl: 30_000 });

test("a holder ends when another session has its key at the same index", async () => {
  const { time, cluster, client } = await connected();
  const tenure = await time.settle(client.lock("job"));
  await time.advance(100);
  cluster.key = { ...cluster.key, Session: "another" };
  await time.until(() => !tenure.held, TWO_WAITS_MS);
  expect(tenure.signal.reason.kind).toBe("deleted");
});

test("an observer and a watch see another holder at the same index", async () => {
  const { time, cluster, client } = await connected();
  cluster.key = lockKey(5, "one", claim("old"));
  const [leaders, gaps] = [client.election("job").observe(), []];
  const event = client.kv.watch("job/.lock", { onGap: (present) => gaps.push(present) }).next();
  const { value: old } = await time.settle(leaders.next());
  const next = leaders.next();
  await time.advance(100);
  cluster.key = lockKey(5, "another", claim("new"));
  expect((await time.settle(next, TWO_WAITS_MS)).value).toMatchObject({ id: "new", token: old.token });
  expect((await time.settle(event, TWO_WAITS_MS)).value.value).toContain("new");
  expect(gaps).toHaveLength(1);
});
