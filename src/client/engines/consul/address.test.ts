import { expect, test } from "vitest";
import { connect } from "../../connect.js";
import { originsOf } from "./address.js";

test("the scheme or TLS settings choose TLS, and with it the default port", () => {
  expect(originsOf(["consul://a", "consul://a:8500/", "consul://[::1]:80"], {})).toEqual([
    "http://a:8500",
    "http://[::1]",
  ]);
  expect(originsOf(["consul+https://a"], {})).toEqual(["https://a:8501"]);
  expect(originsOf(["consul://a:1"], { tls: {} })).toEqual(["https://a:1"]);
});

test.each([
  ["consul://", {}, "write consul://HOST:PORT"],
  ["consul://127.0.0.1:1/v1", {}, "write consul://HOST:PORT"],
  ["consul://127.0.0.1:99999", {}, "write consul://HOST:PORT"],
  ["consul://127.0.0.1:1?token=secret", {}, /write consul:(?<!secret.*)/],
  ["consul://127.0.0.1:1,127.0.0.1:2", {}, "mix consul and etcd"],
  ["consul://127.0.0.1:1,consul+https://127.0.0.1:2", {}, "would not be encrypted"],
  ["consul://127.0.0.1:1", { auth: { user: "a", password: "b" } }, "give aclToken"],
  ["consul://127.0.0.1:1", { aclToken: "secret\n" }, /^the ACL token must(?!.*secret)/],
  ["http://127.0.0.1:1", { aclToken: "secret" }, "only for endpoints that start with consul://"],
])("%s with %j is refused", async (endpoints, options, message) => {
  await expect(connect(endpoints, options)).rejects.toThrow(message);
});
