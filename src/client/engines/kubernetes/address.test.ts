import { expect, test } from "vitest";
import { connect } from "../../connect.js";
import { checkName, parseAddress } from "./address.js";

test.each([
  ["kubernetes://", {}],
  ["Kubernetes://jobs/", { namespace: "jobs" }],
  [
    "kubernetes://a?kubeconfig=/b+c%20d&context=arn:aws/e",
    { namespace: "a", kubeconfig: "/b+c d", context: "arn:aws/e" },
  ],
])("%s is read", (endpoint, address) => {
  expect(parseAddress([endpoint])).toEqual(address);
});

test.each([
  ["kubernetes://10.0.0.1:6443", {}, "is not a namespace"],
  ["kubernetes://a/../b", {}, "is not a namespace"],
  ["kubernetes://a,kubernetes://b", {}, "takes one endpoint"],
  ["kubernetes://a?cluster=b", {}, 'check "cluster"'],
  ["kubernetes://a?kubeconfig=", {}, 'check "kubeconfig"'],
  ["kubernetes://a?kubeconfig=absent&context=admin@b", {}, "there is no kubeconfig at"],
  ["kubernetes://a?kubeconfig=absent", { auth: { user: "a", password: "b" } }, "option auth does not apply"],
])("%s with %o is refused", async (endpoint, options, message) => {
  await expect(connect(endpoint, options)).rejects.toThrow(message);
});

test.each(["A", "a/b", "a_b", "-a", "a.-b", "..", "a?b", "a\n", "ü", "a".repeat(254)])(
  "%j is no name",
  (name) => {
    expect(() => checkName(name)).toThrow("cannot name a Kubernetes Lease");
  },
);
