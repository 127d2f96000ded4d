// Credentials and permissions, as the real server judges them.

import { mkdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { reservePort } from "../../../harness/ports.js";
import { until } from "../../../harness/until.js";
import { systemClock } from "../../../src/base/clock.js";
import { createClient } from "../../../src/client/client.js";
import { open } from "../../../src/client/engines/kubernetes/open.js";
import { connect } from "../../../src/client/index.js";
import { ended, LONG, queueUp } from "../../engine-suite/scene.js";
import { leasesOf } from "./cluster.js";

const ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts";
const RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/default";
const VERBS = ["get", "create", "update", "watch"];

/** Waits until the server's own cache of the Roles has the grant. */
export function granted(cluster, user, verb, name) {
  const resourceAttributes = {
    namespace: "default",
    group: "coordination.k8s.io",
    resource: "leases",
    verb,
    name,
  };
  const review = { spec: { user, resourceAttributes } };
  return until(
    async () =>
      (await cluster.must("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)).status
        .allowed,
  );
}

export async function tokenOf(cluster, account) {
  return (await cluster.must("POST", `${ACCOUNTS}/${account}/token`, { spec: {} })).status.token;
}

async function openClient(settings, host) {
  return createClient(await open(settings, host), settings);
}

export function access(cluster) {
  const grant = async (name, verbs, user = name) => {
    const rules = [{ apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs }];
    await cluster.must("POST", `${RBAC}/roles`, { metadata: { name }, rules });
    const binding = { subjects: [{ kind: "User", name: user }], roleRef: { kind: "Role", name } };
    await cluster.must("POST", `${RBAC}/rolebindings`, { metadata: { name }, ...binding });
    await granted(cluster, user, verbs[0]);
  };
  const account = async (name, verbs = VERBS) => {
    await cluster.must("POST", ACCOUNTS, { metadata: { name } });
    await grant(name, verbs, `system:serviceaccount:default:${name}`);
    return tokenOf(cluster, name);
  };
  const opening = (endpoint, warn) => {
    const options = { timeout: 30_000 };
    return {
      endpoints: [endpoint],
      options,
      clock: systemClock,
      random: Math.random,
      processName: "test",
      warn,
    };
  };
  const plugin = (program) => {
    const command = `./${basename(cluster.write(`#!${process.execPath}\n${program}`))}`;
    return { apiVersion: "client.authentication.k8s.io/v1", command };
  };
  const PRINT =
    "const print = (status) => console.log(JSON.stringify({ ...JSON.parse(process.env.KUBERNETES_EXEC_INFO), status }));";

  test("a pod uses its service account, and goes on when the token is replaced", async () => {
    const accountDirectory = join(cluster.directory.path, "pod");
    mkdirSync(accountDirectory);
    const old = await account("pod");
    cluster.write(old, "pod/token");
    cluster.write("default\n", "pod/namespace");
    cluster.write(readFileSync(cluster.api.caFile), "pod/ca.crt");
    const env = {
      KUBERNETES_SERVICE_HOST: "127.0.0.1",
      KUBERNETES_SERVICE_PORT: new URL(cluster.api.url).port,
    };
    await using client = await openClient(opening("kubernetes://"), {
      env,
      home: accountDirectory,
      accountDirectory,
    });
    const tenure = await client.lock("in-pod", { ttl: 9000 });
    expect(tenure.key).toBe("default/in-pod");

    // A token dies with its account.
    await cluster.must("DELETE", `${ACCOUNTS}/pod`);
    await cluster.must("POST", ACCOUNTS, { metadata: { name: "pod" } });
    cluster.write(await tokenOf(cluster, "pod"), "pod/token");
    const stale = cluster.endpoint({ user: { token: old } });
    await until(() =>
      connect(stale).then(
        (other) => other.close(),
        ({ kind }) => kind === "login",
      ),
    );
    await Promise.race([new Promise((resolve) => tenure.onRenew(resolve)), ended(tenure)]);
    expect(tenure.held).toBe(true);
  });

  for (const verb of ["get", "create", "update"]) {
    test(`a 403 names the missing verb ${verb}`, async (context) => {
      const token = await account(
        `no-${verb}`,
        VERBS.filter((each) => each !== verb),
      );
      const client = await cluster.connect(context, { user: { token } });
      await expect(client.lock(`no-${verb}`)).rejects.toMatchObject({
        name: "AuthError",
        kind: "permission",
        message: expect.stringContaining(
          `grant the verb "${verb}" on "leases" in the API group "coordination.k8s.io"`,
        ),
      });
    });
  }

  test("without the verb watch it warns once, and polls", async () => {
    const user = { token: await account("no-watch", VERBS.slice(0, 3)) };
    const warnings = [];
    await using client = await openClient(
      opening(cluster.endpoint({ user }), (error) => warnings.push(error.message)),
    );
    const tenure = await client.lock("no-watch", LONG);
    const waiter = await queueUp(client, "no-watch");
    await until(() => warnings[0]);
    await cluster.must("DELETE", `${leasesOf()}/no-watch`);
    await waiter.outcome;
    expect([tenure.held, warnings]).toEqual([false, [expect.stringContaining('grant the verb "watch"')]]);
  });

  test("a client certificate works from relative files, inline, and from a plugin", async (context) => {
    await grant("certified", VERBS);
    const files = await cluster.pki.issue("certified");
    const [cert, key] = [readFileSync(files.cert, "utf8"), readFileSync(files.key, "utf8")];
    for (const user of [
      { "client-certificate": "certified.crt", "client-key": "./certified.key" },
      { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) },
      {
        exec: plugin(
          `${PRINT} print(${JSON.stringify({ clientCertificateData: cert, clientKeyData: key })})`,
        ),
      },
    ]) {
      await using tenure = await (await cluster.connect(context, { user })).lock("certified", LONG);
      expect(tenure.held).toBe(true);
    }
  });

  test("a plugin gets its arguments and the cluster, and is run again only when refused", async (context) => {
    const log = cluster.write("");
    const exec = {
      ...plugin(`${PRINT} const fs = require("fs"), [log] = process.argv.slice(2);
        print({ token: fs.readFileSync(log).length ? process.env.GOOD : "bad" });
        fs.appendFileSync(log, JSON.parse(process.env.KUBERNETES_EXEC_INFO).spec.cluster.server + " ");`),
      ...{ args: [log], env: [{ name: "GOOD", value: cluster.api.token }], provideClusterInfo: true },
    };
    await (await cluster.connect(context, { user: { exec } })).lock("plugged", LONG);
    expect(readFileSync(log, "utf8")).toBe(`${cluster.api.url} `.repeat(2));
  });

  test("connect says what is wrong with the credentials or the server", async (context) => {
    const missing = { ...plugin(""), command: "./absent", installHint: "Install it with care." };
    for (const [settings, message] of [
      [{ user: { token: "wrong" } }, "does not accept the credentials"],
      [{ user: { tokenFile: "absent" } }, /cannot read the token .*absent: ENOENT/],
      [{ user: { exec: missing } }, "is not installed. Install it with care."],
      [
        { user: { exec: plugin('console.error("log in first"); process.exit(3)') } },
        "failed (3): log in first",
      ],
      [{ user: { exec: plugin('console.log("hello")') } }, "did not print an ExecCredential"],
      [{ "certificate-authority": cluster.pki.ca }, "is not signed by a trusted CA"],
      [{ "tls-server-name": "other.example" }, "is not for other.example"],
      [{ url: `https://127.0.0.1:${await reservePort()}` }, /:\d+: connect ECONNREFUSED/],
      [{ url: `${cluster.api.url}/elsewhere` }, "does not serve Kubernetes"],
    ])
      await expect(cluster.connect(context, settings)).rejects.toThrow(message);
    const hanging = cluster.endpoint({ user: { exec: plugin("setTimeout(() => {}, 600_000)") } });
    await expect(connect(hanging, { timeout: 1000 })).rejects.toThrow("plugin has not finished");
    await cluster.connect(context, { "certificate-authority": null, "insecure-skip-tls-verify": true });
  });

  test("an intermediate is enough as the certificate authority", async (context) => {
    const settings = { "certificate-authority": cluster.byIntermediate.ca, "tls-server-name": "api.example" };
    const client = await cluster.connect(context, settings);
    await using tenure = await client.lock("by-intermediate");
    expect(tenure.held).toBe(true);
  });
}
