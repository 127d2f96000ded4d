// Answers of releases that the tests cannot install, and of proxies.
import { expect, test } from "vitest";
import { connected } from "./consul.fixture.js";

const BAD_KEY = 'invalid key name, keys should respect the "^[a-zA-Z0-9,_./\\\\-?&=]+$" format';
const LEADER_LIMIT =
  "rate limit exceeded for operation that can only be performed by the leader, try again later";
const SERVER_LIMIT = "rate limit exceeded, try again later or against a different server";

const USES = {
  lock: (client) => client.lock("jobs:nightly"),
  tryLock: (client) => client.tryLock("jobs:nightly"),
  replaceStale: (client) => client.lock("jobs:nightly", { id: "a", replaceStale: true }),
  leader: (client) => client.election("jobs:nightly").leader(),
  observe: (client) => client.election("jobs:nightly").observe()[Symbol.asyncIterator]().next(),
  get: (client) => client.kv.get("jobs:nightly"),
  watch: (client) => client.kv.watch("jobs:nightly")[Symbol.asyncIterator]().next(),
};

test.each(Object.keys(USES).flatMap((use) => [500, 400].map((status) => [use, status])))(
  "%s fails at once, naming a key that Consul refuses with %i",
  async (use, status) => {
    const { time, answers, client, sent } = await connected();
    answers.read = () => ({ status, text: BAD_KEY });
    await expect(time.settle(USES[use](client), 50)).rejects.toMatchObject({
      name: "UnsupportedError",
      message: expect.stringMatching(/"jobs:nightly.*invalid key name/),
    });
    expect([sent("read").length, sent("destroy").length]).toEqual([1, sent("create").length]);
  },
);

test("a TTL that Consul is set to refuse fails at once", async () => {
  const { time, answers, client } = await connected();
  answers.create = () => ({
    status: 500,
    text: "Invalid Session TTL '10000000000', must be between [30s=24h0m0s]",
  });
  await expect(time.settle(client.lock("job"), 50)).rejects.toMatchObject({ name: "RequestError" });
});

test("a waiter whose session is renewed gives up on a read that keeps failing, in Consul's words", async () => {
  const { time, answers, client } = await connected();
  answers.read = () => ({ status: 500, text: "words of a later release" });
  await expect(time.settle(client.lock("job"), 21_000)).rejects.toThrow("words of a later release");
});

test("a holder that cannot read its key, and so would never hear of a loss, gives up too", async () => {
  const { time, answers, client } = await connected();
  const tenure = await time.settle(client.lock("job"));
  answers.read = answers.block = () => ({ status: 500, text: "words of a later release" });
  await time.until(() => tenure.signal.aborted, 31_000);
  expect(tenure.signal.reason.message).toContain("words of a later release");
});

test("a waiter outlasts an outage that its session outlasts", async () => {
  const { time, answers, client } = await connected();
  const { read } = answers;
  answers.read = () => (time.nowMs < 35_000 ? { status: 500, text: "No cluster leader" } : read());
  expect((await time.settle(client.lock("job", { ttl: 60_000 }), 40_000)).held).toBe(true);
});

test.each([
  [503, LEADER_LIMIT, 2, undefined],
  [500, `rpc error making call: ${LEADER_LIMIT}`, 2, undefined],
  [429, SERVER_LIMIT, 2, undefined],
  [507, "the data has filled the quota", 2, undefined],
  [503, "upstream connect error or disconnect/reset before headers", 1, "UnknownOutcomeError"],
  [500, "No cluster leader answered in time. A write may still take effect", 1, "UnknownOutcomeError"],
  [501, "not implemented", 1, "RequestError"],
])("a write that gets %i, %j, is sent %i times", async (status, text, times, name) => {
  const { time, answers, client, sent } = await connected();
  const { write } = answers;
  answers.write = () => (sent("write").length === 1 ? { status, text } : write());
  const outcome = await time.settle(client.kv.put("k", "")).catch((error) => error);
  expect([sent("write").length, outcome.name]).toEqual([times, name]);
});

test("a write that a rate limit turns away until its time is up is known not to have been made", async () => {
  const { time, answers, client } = await connected();
  answers.write = () => ({ status: 503, text: LEADER_LIMIT });
  await expect(time.settle(client.kv.put("k", ""))).rejects.toMatchObject({
    name: "UnavailableError",
    message: expect.stringContaining("rate limit exceeded"),
  });
});
