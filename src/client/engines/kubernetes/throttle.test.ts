import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { collect } from "../../../../test/engine-suite/scene.js";
import { Scope } from "../../signals.js";
import { HttpTransport } from "./io/http.js";
import { World } from "./world.fixture.js";

/** Refuses the chosen requests so many times, and notes when each of them is sent. */
function refusing({ time }, link, chosen, refusal, times = Infinity) {
  const sentMs = [];
  link.fate = (request) => (chosen(request) && sentMs.push(time.nowMs) <= times ? refusal : undefined);
  return () => sentMs.slice(1).map((atMs, at) => Math.floor((atMs - sentMs[at]) / 1000));
}

const isRead = ({ method, onActivity }) => method === "GET" && !onActivity;
const isRenewal = ({ method }) => method === "PUT";

test.each([
  [{ status: 429, retryAfter: "4" }, 4],
  [{ status: 503, retryAfter: "2" }, 2],
  [{ status: 429, retryAfter: "Sun, 06 Nov 1994 08:49:40 GMT", date: "Sun, 06 Nov 1994 08:49:37 GMT" }, 3],
  [{ status: 429, retryAfter: "soon" }, 0],
  [{ status: 429 }, 0],
])("after %o a request is sent again in %i s", async (refusal, seconds) => {
  const world = new World();
  const a = await world.join();
  const gaps = refusing(world, a, isRead, refusal, 2);
  await world.time.settle(a.client.election("job").leader());
  expect(gaps()).toEqual([seconds, seconds]);
});

test("a Retry-After outlasts the call that got it, for a minute at most", async () => {
  const world = new World();
  const a = await world.join();
  const gaps = refusing(world, a, isRead, { status: 429, retryAfter: "86400" }, 1);
  const leader = () => world.time.settle(a.client.election("job").leader());
  await expect(leader()).rejects.toThrow("status 429");
  await expect(leader()).rejects.toThrow("status 429");
  await world.time.advance(35_000);
  await leader();
  expect(gaps()).toEqual([60]);
});

test("a watch that is put off waits, and holds up no renewal", async () => {
  const world = new World();
  const a = await world.join();
  const gaps = refusing(world, a, ({ onActivity }) => onActivity, { status: 429, retryAfter: "20" }, 1);
  const tenure = await world.time.settle(a.client.lock("job", { ttl: 3000 }));
  await world.time.advance(40_000);
  expect([tenure.held, gaps().length]).toEqual([true, 1]);
  expect(gaps()[0]).toBeGreaterThanOrEqual(20);
});

test.each([
  [1, true, [5, 0]],
  [Infinity, false, [5]],
])("a renewal that is put off %d times past its deadline gets one last try", async (times, held, seconds) => {
  const world = new World();
  const a = await world.join();
  const tenure = await world.time.settle(a.client.lock("job"));
  const gaps = refusing(world, a, isRenewal, { status: 429, retryAfter: "30" }, times);
  await world.time.advance(11_000);
  expect([tenure.held, gaps()]).toEqual([held, seconds]);
});

test("close ends a wait for a Retry-After", async () => {
  const world = new World();
  const a = await world.join();
  refusing(world, a, isRead, { status: 429, retryAfter: "30" });
  collect(a.client.election("job").observe());
  await world.time.advance(2000);
  await world.time.settle(a.client.close(), 100);
  await world.time.advance(0);
  expect(world.time.pending).toBe(0);
});

test("the transport reads the header", async () => {
  const server = createServer((_, response) => response.writeHead(429, { "Retry-After": "7" }).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const credentials = { current: async () => ({}), close() {} };
  const transport = new HttpTransport({ server: `http://127.0.0.1:${server.address().port}` }, credentials);
  onTestFinished(() => {
    transport.close();
    server.close();
  });
  expect(await transport.send({ method: "GET", path: "/" }, new Scope())).toMatchObject({ retryAfter: "7" });
});
