import { expect, test, vi } from "vitest";
import { connected, holding } from "./client.fixture.js";
import { CLOCK_RATE_MARGIN } from "./lease.js";

const TRUSTED_MS = 10_000 * (1 - CLOCK_RATE_MARGIN);

test("the margin outlasts a server whose clock is faster by that much", () => {
  expect(TRUSTED_MS * (1 + CLOCK_RATE_MARGIN)).toBeLessThan(10_000);
});

test("the deadline counts from when the last acknowledged renewal was sent", async () => {
  const { time, member, tenure } = await holding();
  member.delayMs = 400;
  const renewed = vi.fn();
  tenure.onRenew(renewed);
  await time.until(() => renewed.mock.calls.length === 1);
  expect(tenure.remainingMs).toBe(TRUSTED_MS - 400);

  member.silent = true;
  const sentAtMs = member.of("LeaseKeepAlive")[0].atMs;
  await time.until(() => tenure.signal.aborted);
  expect(time.nowMs).toBe(sentAtMs + TRUSTED_MS);
  expect(tenure.signal.reason).toMatchObject({
    kind: "expired",
    tenureName: "job",
    token: 10n,
    revision: 10n,
  });
  expect(tenure.signal.reason.message).toContain("last renewed 9.5 s ago");
});

test("the first deadline counts from when the grant was sent", async () => {
  const { time, member, client } = await connected();
  member.delayMs = 300;
  const tenure = await time.settle(client.lock("job"));
  expect(time.nowMs + tenure.remainingMs).toBe(member.of("LeaseGrant")[0].atMs + TRUSTED_MS);
});

test("a lease that is granted for less than was asked is trusted for less", async () => {
  const { time, member, client } = await connected();
  member.answers.LeaseGrant = () => ({ ID: 1n, TTL: 2n });
  expect((await time.settle(client.lock("job"))).remainingMs).toBeLessThan(2000);
});

test("held reads the clock while the event loop is blocked, and the error names the lag", async () => {
  const { time, clock, tenure } = await holding();
  clock.pause();
  await time.advance(TRUSTED_MS);
  expect(tenure.signal.aborted).toBe(false);
  expect([tenure.held, tenure.remainingMs, tenure.signal.aborted]).toEqual([false, 0, true]);
  expect(tenure.signal.reason.message).toMatch(/ran 8\.5 s late.*blocked event loop/);
});

test("an acknowledgement that is read after the deadline revives nothing", async () => {
  const { time, clock, member, tenure } = await holding();
  await time.until(() => member.of("LeaseKeepAlive").length === 1);
  clock.pause();
  await time.advance(TRUSTED_MS - 3000);
  clock.resume();
  await time.advance(10);
  expect(tenure.held).toBe(false);
});

test("a suspension counts, although it stops the monotonic clock and the timers", async () => {
  const { time, clock, tenure } = await holding({ ttl: 3_600_000 });
  clock.suspend();
  await time.advance(3_600_000);
  clock.resume();
  await time.advance(1000);
  expect(tenure.signal.reason.kind).toBe("expired");
});

test("a wall clock that jumps back does not stretch the deadline", async () => {
  const { time, clock, member, tenure } = await holding();
  member.silent = true;
  clock.jumpWall(-3_600_000);
  await time.advance(TRUSTED_MS);
  expect(tenure.held).toBe(false);
});

test("held stays false when a wall clock jumps ahead and back again", async () => {
  const { time, clock, tenure } = await holding();
  clock.jumpWall(60_000);
  expect(tenure.held).toBe(false);
  clock.jumpWall(-60_000);
  await time.advance(5000);
  expect(tenure.held).toBe(false);
});

test("it renews three times a TTL, and tells listeners until they unsubscribe", async () => {
  const { time, member, tenure, warnings } = await holding({ ttl: 3000 });
  const renewed = vi.fn();
  const unsubscribe = tenure.onRenew(renewed);
  tenure.onRenew(() => Promise.reject(new Error("a listener failed")));
  await time.advance(3100);
  unsubscribe();
  await time.advance(3000);
  expect([renewed.mock.calls.length, member.of("LeaseKeepAlive").length, warnings.length]).toEqual([3, 6, 6]);
  expect(tenure.held).toBe(true);
});

test("a renewal that finds the lease gone ends the tenure", async () => {
  const { time, member, tenure } = await holding();
  member.answers.LeaseKeepAlive = ({ ID }) => ({ ID, TTL: 0n });
  await time.advance(4000);
  expect(tenure.signal.reason.kind).toBe("revoked");
});

test("a win that is read after its lease ran out is not announced", async () => {
  const { time, clock, member, client } = await connected();
  const taking = client.lock("job");
  // The second transaction is the one that proves the win.
  await time.until(() => member.of("Txn").length === 2);
  clock.pause();
  await time.advance(TRUSTED_MS);
  clock.resume();
  await expect(time.settle(taking)).rejects.toMatchObject({ name: "CandidacyEndedError", kind: "expired" });
  expect(member.of("LeaseRevoke")).toHaveLength(1);
});

test("an empty queue is no win if its own key is gone, even before a watch says so", async () => {
  const { time, member, client } = await connected();
  const usual = member.answers.Txn;
  member.answers.Txn = ({ compare }) =>
    compare[0]?.targetUnion.case === "modRevision" ? { succeeded: false } : usual();
  await expect(time.settle(client.lock("job"))).rejects.toMatchObject({
    name: "CandidacyEndedError",
    kind: "deleted",
  });
});
