import { expect, test } from "vitest";
import { connected, holding } from "./client.fixture.js";
import { REQUESTS_IN_FLIGHT_MAX } from "./engines/etcd/link.js";
import { textOf } from "./kv.js";
import { RequestQueue, STARTED_MAX, WAITING_MAX } from "./request-queue.js";

const MIB = 2 ** 20;

const burst = (kv, count, value = "", options = {}) =>
  Array.from({ length: count }, (_, at) => kv.put(String(at), value, options));

/** How many ended in each way. */
async function outcomes(puts) {
  const counts = {};
  for (const { reason } of await Promise.allSettled(puts)) {
    const name = reason?.name ?? "done";
    counts[name] = (counts[name] ?? 0) + 1;
  }
  return counts;
}

test("a burst that outlasts the timeout succeeds, in order", async () => {
  const count = 3000;
  const { time, member, client } = await connected();
  member.delayMs = 2000;
  expect(await time.settle(outcomes(burst(client.kv, count)), 60_000)).toEqual({ done: count });
  expect(member.of("Put").map(({ request }) => Number(textOf(request.key)))).toEqual([
    ...Array(count).keys(),
  ]);
});

test("a holder keeps its tenure, and takes another lock, during a burst of its own", async () => {
  const { time, member, client, tenure } = await holding({ ttl: 2000 });
  member.delayMs = 200;
  const puts = outcomes(burst(tenure.kv, 6000));
  await time.settle(client.lock("other"), 2000);
  expect(await time.settle(puts)).toEqual({ done: 6000 });
  expect(tenure.held).toBe(true);
});

test("large values are sent 4 MiB at a time", async () => {
  const { time, member, client } = await connected();
  member.delayMs = 400;
  const puts = outcomes(burst(client.kv, 20, "x".repeat(MIB)));
  await time.advance(300);
  expect(member.of("Put")).toHaveLength(4);
  expect(await time.settle(puts)).toEqual({ done: 20 });
});

test("the time that a program takes to start its puts does not count against them", async () => {
  const { time, clock, member, client } = await connected();
  member.answers.Put = () => undefined;
  const put = outcomes(burst(client.kv, 1));
  clock.pause();
  await time.advance(20_000);
  clock.resume();
  await time.advance(5000);
  member.of("Put").at(-1).reply({});
  expect(await time.settle(put)).toEqual({ done: 1 });
});

test("in an outage a whole burst fails within twice the timeout, and only what was sent is in doubt", async () => {
  const { time, member, client } = await connected();
  member.silent = true;
  expect(await time.settle(outcomes(burst(client.kv, 5000)), 20_100)).toEqual({
    UnknownOutcomeError: REQUESTS_IN_FLIGHT_MAX,
    UnavailableError: 5000 - REQUESTS_IN_FLIGHT_MAX,
  });
});

test("a request that waits is never sent once its signal aborts, its tenure ends or its client closes", async () => {
  const { time, member, client, tenure, expectQuiet } = await holding();
  member.answers.Put = () => undefined;
  const ahead = outcomes(burst(client.kv, STARTED_MAX.requests));
  const controller = new AbortController();
  const aborted = outcomes(burst(client.kv, 2, "", { signal: controller.signal }));
  const [fenced, last] = [outcomes(burst(tenure.kv, 2)), outcomes(burst(client.kv, 2))];
  controller.abort();
  expect(await time.settle(aborted, 1)).toEqual({ AbortError: 2 });
  void tenure.release();
  expect(await time.settle(fenced, 1)).toEqual({ TenureEndedError: 2 });
  await time.settle(client.close());
  expect(await time.settle(last, 1)).toEqual({ ClosedError: 2 });
  expect((await ahead).UnknownOutcomeError).toBe(member.of("Put").length);
  await expectQuiet();
});

test.each([
  ["requests", 0, STARTED_MAX.requests + WAITING_MAX.requests, "1048576 requests of 0 MiB wait"],
  ["bytes", MIB, (STARTED_MAX.bytes + WAITING_MAX.bytes) / MIB, "1024 requests of 1024 MiB wait"],
])("past its bound in %s the queue refuses, until there is room again", async (_, bytes, count, figures) => {
  const queue = new RequestQueue();
  const answers = [];
  const start = () => new Promise((resolve) => answers.push(resolve));
  const first = queue.run(bytes, start, undefined);
  for (let at = 1; at < count; at++) void queue.run(bytes, start, undefined);
  await expect(queue.run(bytes, start, undefined)).rejects.toMatchObject({
    name: "UnavailableError",
    message: expect.stringContaining(figures),
  });
  answers[0]();
  await first;
  expect(await Promise.race([queue.run(bytes, start, undefined), "waits"])).toBe("waits");
});
