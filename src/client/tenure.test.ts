import { expect, test, vi } from "vitest";
import { sleep } from "../base/clock.js";
import { connected, holding } from "./client.fixture.js";

test("releasing keeps the tenure, with its renewals and writes, until cleanup has settled", async () => {
  const { time, clock, member, tenure, warnings } = await holding({ ttl: 2000 });
  let heldInCleanup = false;
  tenure.defer(async () => {
    await sleep(clock, 5000);
    await tenure.kv.put("state", "saved");
    heldInCleanup = tenure.held && member.of("LeaseRevoke").length === 0;
  });
  const released = tenure.release();
  expect(tenure.signal.reason.kind).toBe("released");
  await time.settle(released);
  expect([heldInCleanup, tenure.held, member.of("LeaseRevoke").length]).toEqual([true, false, 1]);
  expect(warnings).toEqual([]);
});

test("deferred work starts all at once, whatever the rest of it does", async () => {
  const { tenure, time, warnings } = await holding();
  const started = [];
  tenure.defer(() => started.push("first"));
  tenure.defer(() => new Promise(() => started.push("hangs")));
  tenure.defer(() => {
    throw new Error("cleanup failed");
  });
  void tenure.release();
  tenure.defer(() => started.push("late"));
  expect(started).toEqual(["hangs", "first", "late"]);
  await time.advance(1);
  expect(warnings).toMatchObject([{ message: "cleanup failed" }]);
});

test("past the cleanup bound the lease is left to run out, and is revoked only once the work ends", async () => {
  const { time, clock, member, tenure, warnings } = await holding({ cleanupTimeout: 4000 });
  tenure.defer(() => sleep(clock, 9000));
  const startMs = time.nowMs;
  await time.settle(tenure.release());
  expect([time.nowMs - startMs, tenure.held]).toEqual([4000, false]);
  expect(warnings).toMatchObject([{ name: "CleanupTimeoutError" }]);

  const renewals = member.of("LeaseKeepAlive").length;
  await time.advance(4999);
  expect([member.of("LeaseKeepAlive").length, member.of("LeaseRevoke").length]).toEqual([renewals, 0]);
  await time.advance(10);
  expect(member.of("LeaseRevoke")).toHaveLength(1);
});

test("a loss in the middle of releasing stops writes, and does not signal again", async () => {
  const { time, clock, member, tenure } = await holding({ ttl: 2000 });
  const aborted = vi.fn();
  tenure.signal.addEventListener("abort", aborted);
  tenure.defer(() => sleep(clock, 5000));
  void tenure.release();
  member.silent = true;
  await time.advance(2000);
  await expect(tenure.kv.put("a", "b")).rejects.toMatchObject({ name: "TenureEndedError", kind: "expired" });
  expect(aborted).toHaveBeenCalledOnce();
});

test("a write that waited for a connection is not sent if the tenure ended meanwhile", async () => {
  const { time, clock, member, tenure, reset } = await holding();
  member.down = true;
  reset(member);
  await time.advance(100);
  const transactions = member.of("Txn").length;
  const writing = tenure.kv.put("a", "b");
  const probes = member.of("Status").length;
  member.down = false;
  await time.until(() => member.of("Status").length > probes);
  clock.jumpWall(60_000);
  await expect(time.settle(writing)).rejects.toMatchObject({ name: "TenureEndedError", kind: "expired" });
  expect(member.of("Txn")).toHaveLength(transactions);
});

test.each(["answers", "is silent", "is down"])(
  "close ends within its bound and leaves no timer or connection when the server %s",
  async (state) => {
    const { time, client, member, tenure, reset, expectQuiet } = await holding({ cleanupTimeout: 3000 });
    tenure.defer(() => new Promise(() => {}));
    const election = client.election("other");
    const work = [
      election.run({ leader() {}, follower() {} }),
      election.observe().next(),
      client.kv.watch("a").next(),
    ];
    await time.advance(5000);
    member.silent = state === "is silent";
    member.down = state === "is down";
    if (member.down) reset(member);
    await time.advance(1000);
    await time.settle(client.close(), 3000 + 2000);
    expect(await Promise.all(work)).toMatchObject([undefined, { done: true }, { done: true }]);
    await expectQuiet();
    await expect(client.kv.get("a")).rejects.toMatchObject({ name: "ClosedError" });
    await expect(client.lock("a")).rejects.toMatchObject({ name: "ClosedError" });
  },
);

test("a finished lock leaves no timer in a client that stays open", async () => {
  const { time, client } = await connected();
  const tenure = await time.settle(client.lock("job"));
  await time.advance(5000);
  await time.settle(tenure.release());
  await time.advance(1);
  expect(time.pending).toBe(0);
});

test("one refusal by the store ends the tenure, which then sends nothing more", async () => {
  const { time, member, cluster, tenure } = await holding();
  member.answers.Txn = () => ({ succeeded: false });
  cluster.revision = 840n;
  const refusal = await time.settle(tenure.kv.put("a", "b")).catch((error) => error);
  expect(refusal).toMatchObject({ kind: "refused", key: "job/1", token: 10n, revision: 840n });
  expect([tenure.held, tenure.signal.reason]).toEqual([false, refusal]);

  const transactions = member.of("Txn").length;
  await expect(tenure.kv.put("a", "b")).rejects.toBe(refusal);
  expect(member.of("Txn")).toHaveLength(transactions);
});
