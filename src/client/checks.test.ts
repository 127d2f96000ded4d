import { expect, test } from "vitest";
import { connected } from "./client.fixture.js";
import { parseEndpoints } from "./engines/endpoints.js";

const leader = () => {};

test.each([
  [
    (client) => client.election(""),
    'the name given to election() must be a string that is not empty, but is ""',
  ],
  [(client) => client.election("\ud800"), "well-formed Unicode"],
  [(client) => client.lock("a", { ttl: 10 }), "ttl of lock() must be a number of milliseconds from 1000"],
  [(client) => client.lock("a", { ttl: "10s" }), 'but is "10s"'],
  [(client) => client.lock("a", { ttl: Number.NaN }), "but is NaN"],
  [(client) => client.lock("a", { cleanupTimeout: Infinity }), "but is Infinity"],
  [(client) => client.lock("a", { tll: 5000 }), 'lock() has no option "tll"; it takes id, value, ttl'],
  [(client) => client.lock("a", null), "the options of lock() must be an object"],
  [(client) => client.lock("a", new AbortController().signal), "the options of lock() must be an object"],
  [(client) => client.lock("a", { signal: new AbortController() }), "must be an AbortSignal"],
  [(client) => client.lock("a", { replaceStale: true }), "needs an id"],
  [(client) => client.tryLock("a", { onWait() {} }), 'no option "onWait"'],
  [(client) => client.election("a").run({}), "leader of run() must be a function"],
  [(client) => client.election("a").run(leader), "the options of run() must be an object"],
  [(client) => client.kv.get(""), "must not be empty"],
  [(client) => client.kv.get("a", { revision: 5 }), "must be a 64-bit bigint from 1n, but is 5"],
  [(client) => client.kv.put("a", 42), "the value of a put must be a string or a Uint8Array"],
  [(client) => client.kv.list("a", { limit: 0 }), "a whole number from 1"],
  [(client) => client.kv.watch("a", { fromRevision: 2n ** 63n }), "64-bit"],
  [(client) => client.kv.transaction({ compare: [{ key: "a" }] }), "exactly one of"],
  [(client) => client.kv.transaction({ compare: [{ key: "a", value: "", version: 1n }] }), "exactly one of"],
  [
    (client) => client.kv.transaction({ compare: [{ key: "a", value: "", operator: "==" }] }),
    "one of = != < >",
  ],
  [(client) => client.kv.transaction({ success: [{ set: "a" }] }), "an operation must be"],
  [(client) => client.kv.transaction({ success: [{ get: "a", delete: "a" }] }), 'no option "delete"'],
])("bad input is refused before anything is sent: %s", async (misuse, message) => {
  const { client, member } = await connected();
  const sent = member.sent.length;
  await expect(async () => misuse(client)).rejects.toMatchObject({
    name: "OptionError",
    message: expect.stringContaining(message),
  });
  expect(member.sent).toHaveLength(sent);
});

test("one handle runs once at a time", async () => {
  const { client, time } = await connected();
  const election = client.election("a");
  void election.run({ leader });
  await expect(election.run({ leader })).rejects.toThrow("already runs");
  await time.settle(election[Symbol.asyncDispose]());
  await expect(election.run({ leader, signal: AbortSignal.abort() })).resolves.toBeUndefined();
});

test("endpoints come as a list or with commas, with or without http://", () => {
  expect(parseEndpoints("http://a:1/, b:2,[::1]:3,a:1,")).toEqual([
    "http://a:1",
    "http://b:2",
    "http://[::1]:3",
  ]);
  expect(parseEndpoints(["http://a:1"])).toEqual(["http://a:1"]);
});

test.each([
  ["", "OptionError", "no endpoint"],
  [[], "OptionError", "no endpoint"],
  [{ endpoints: "a:1" }, "OptionError", "a string or an array"],
  ["localhost", "OptionError", "http://HOST:PORT"],
  ["http://a:99999", "OptionError", "http://HOST:PORT"],
  ["http://a:1/v3", "OptionError", "http://HOST:PORT"],
  ["ftp://a:1", "OptionError", "https://HOST:PORT"],
  ["redis://a:1", "OptionError", "consul://HOST:PORT, consul+https://HOST:PORT, kubernetes://NAMESPACE"],
  ["consul://a:1,Consol://b:1", "OptionError", "consol://… is not an endpoint: its scheme is unknown"],
  ["consul://a:8500", "UnsupportedError", "only on Tenure or etcd"],
  ["kubernetes://default", "UnsupportedError", "only on Tenure or etcd"],
  ["http://root:secret@a:1", "UnsupportedError", /^credentials(?!.*secret)/],
  ["http://root:secret,more@a:1", "UnsupportedError", /^credentials(?!.*secret)/],
])("the endpoints %j are refused", (endpoints, name, message) => {
  expect(() => parseEndpoints(endpoints)).toThrow(expect.objectContaining({ name }));
  expect(() => parseEndpoints(endpoints)).toThrow(message);
});
