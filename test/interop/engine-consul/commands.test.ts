// The command, the manual and doctor on real Consul.
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test, vi } from "vitest";
import { clientFlags, LOOPBACK, makePki } from "../../../harness/pki.js";
import { reservePort } from "../../../harness/ports.js";
import { TENURE } from "../../../harness/servers.js";
import { connect } from "../../../src/client/index.js";
import { Scene } from "../../cli/harness.js";
import { asConsul } from "../../engine-suite/consul-driver.js";
import { renewal } from "../../engine-suite/scene.js";
import { CONSUL_ENV, callConsul, startConsul } from "../../support/consul.js";
import { isolated } from "../../support/isolated.js";
import { programPath } from "../../support/programs.js";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const PAGE = readFileSync(join(ROOT, "docs/engines.md"), "utf8");
const block = (language) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(PAGE)[1];

function scenario(title, play) {
  test.concurrent(title, { timeout: 150_000 }, async (context) => {
    const scene = new Scene(context, "");
    await play(scene, async (size, config) => {
      const { members, remove } = await startConsul(size, config);
      context.onTestFinished(remove);
      scene.env.TENURE_ENDPOINTS = asConsul(members[0].url);
      return members;
    });
  });
}

/** Runs doctor until it finds just this, which a cluster may take some time to show. */
function diagnosis(scene, expected, ...flags) {
  const look = async () => {
    const { code, stdout } = await scene.run(["doctor", "--json", ...flags]);
    const report = JSON.parse(stdout);
    expect(code).toBe({ healthy: 0, unknown: 1, problems: 3 }[report.verdict]);
    expect(report.findings.map(({ code }) => code)).toEqual(expected);
    return report;
  };
  return vi.waitFor(look, { timeout: 80_000, interval: 1000 });
}

isolated(import.meta.url, () => {
  scenario("the manual's examples run, and so do the commands on keys", async (scene, start) => {
    await start(1);
    const program = scene.spawn([process.execPath, "--input-type=module", "-e", block("js")], { cwd: ROOT });
    const promised = [...block("js").matchAll(/prints: (.*\n)/g)].map(([, line]) => line).join("");
    expect(await program.result()).toEqual({ code: 0, stdout: promised, stderr: "" });
    symlinkSync(TENURE, join(scene.path, "tenure"));
    const script = block("sh").replace("consul://127.0.0.1:8500", scene.env.TENURE_ENDPOINTS);
    const shell = scene.spawn(["sh", "-ec", script], { env: { PATH: `${scene.path}:${process.env.PATH}` } });
    expect(await shell.result()).toMatchObject({ code: 0, stdout: expect.stringMatching(/^token \d+\n/) });

    const watch = scene.start(["watch", "config/", "--prefix", "--from-revision", "1"]);
    await scene.says(watch, "put\tconfig/mode\tfast");
    expect((await scene.run(["get", "config/", "--prefix"])).stdout).toBe("config/mode\tfast\n");
    expect((await scene.run(["del", "config/mode"])).stdout).toBe("deleted 1 key\n");
    await scene.says(watch, "delete\tconfig/mode");
    expect(watch.stderr).toContain("may be missing");
    expect((await scene.run(["status"])).stderr).toContain("works only on Tenure or etcd");
    expect((await scene.run(["lock", "a", "--ttl", "5s", "--", "true"])).stderr).toContain(
      "from 10000 to 60000",
    );
  });

  scenario("`consul lock` and `tenure run` exclude each other", async (scene, start) => {
    const [{ url }] = await start(1);
    const ours = scene.contend("run", "ours");
    const job = await scene.job("ours");
    const command = [programPath("consul"), "lock", `-http-addr=${url}`, "-verbose", scene.name];
    const theirs = scene.spawn([...command, "echo holding; until [ -e done ]; do sleep 0.1; done"], {
      env: CONSUL_ENV,
    });
    await scene.says(theirs, "Attempting lock acquisition");
    expect((await scene.run(["leader", scene.name])).stdout).toContain(`ours (token ${job.token})`);
    expect(theirs.stdout).not.toContain("holding");
    ours.child.kill("SIGTERM");
    await scene.says(theirs, "holding");
    const next = scene.contend("run", "next");
    await scene.says(next, "waiting");
    expect(scene.beats("next")).toEqual([]);
    writeFileSync(join(scene.path, "done"), "");
    await scene.job("next", job.token);
  });

  scenario("the semaphore of `consul lock -n` is refused, and left as it is", async (scene, start) => {
    const [server] = await start(1);
    const command = [programPath("consul"), "lock", `-http-addr=${server.url}`, "-n=2", scene.name];
    const theirs = scene.spawn([...command, "echo holding; sleep 100"], { env: CONSUL_ENV });
    await scene.says(theirs, "holding");
    const read = () => callConsul(server, "GET", `kv/${scene.name}/.lock`);
    const before = await read();
    await using client = await connect(asConsul(server.url));
    await expect(client.lock(scene.name)).rejects.toThrow("semaphore");
    expect(await read()).toEqual(before);
  });

  scenario(
    "with TLS and ACLs, the manual's policy is enough, and each lack is named",
    async (scene, start) => {
      const pki = await makePki(scene.path);
      const [own, tls, https] = [
        await pki.issue("server", LOOPBACK),
        await pki.issue("client"),
        await reservePort(),
      ];
      const [server] = await start(1, {
        ...{
          ports: { https },
          ca_file: own.ca,
          cert_file: own.cert,
          key_file: own.key,
          verify_incoming_https: true,
        },
        acl: { enabled: true, default_policy: "deny", tokens: { master: "root", agent: "root" } },
      });
      const manage = (path, body) =>
        callConsul(server, "PUT", `acl/${path}`, body, { "x-consul-token": "root" });
      await vi.waitFor(() => manage("policy", { Name: "app", Rules: block("hcl") }), 30_000);
      const { SecretID: aclToken } = await manage("token", { Policies: [{ Name: "app" }] });
      const endpoint = `consul://127.0.0.1:${https}`;

      await using client = await connect(endpoint, { tls, aclToken });
      const tenure = await client.lock("scheduler");
      await tenure.kv.put("jobs/next", "42");
      await renewal(tenure);
      const denied = { name: "AuthError", kind: "permission" };
      for (const use of [
        () => tenure.kv.put("other", ""),
        () => tenure.kv.get("other"),
        () => client.lock("other"),
      ])
        await expect(use()).rejects.toMatchObject(denied);
      expect(tenure.held).toBe(true);
      await using stranger = await connect(endpoint, { tls });
      await expect(stranger.lock("scheduler")).rejects.toThrow("session_prefix");
      await expect(connect(endpoint, { tls, aclToken: "wrong" })).rejects.toMatchObject({ kind: "login" });
      await expect(connect(endpoint, { tls: { ca: tls.ca } })).rejects.toThrow(
        "requires a client certificate",
      );
      await expect(connect(`consul+https://127.0.0.1:${https}`)).rejects.toThrow("give the CA");
      await expect(connect(endpoint)).rejects.toThrow("consul+https://");

      const flags = ["--endpoints", endpoint, ...clientFlags(tls)];
      writeFileSync(join(scene.path, "token"), `${aclToken}\n`);
      expect((await scene.run(["get", "jobs/next", ...flags, "--acl-token-file", "token"])).stdout).toBe(
        "42",
      );
      await diagnosis(scene, ["denied"], ...flags, "--acl-token-file", "token");
      scene.env.CONSUL_HTTP_TOKEN = "root";
      await diagnosis(scene, ["no-tolerance", "acl-filter"], ...flags);
    },
  );

  scenario(
    "doctor sees holders, short lock delays, lost tolerance and a lost quorum",
    async (scene, start) => {
      const [a, b, c] = await start(3, { autopilot: { cleanup_dead_servers: false } });
      await using client = await connect(asConsul(a.url));
      const tenure = await client.lock("job", { id: "web-1", ttl: 60_000 });
      expect(await diagnosis(scene, [])).toMatchObject({
        ...{ verdict: "healthy", engine: "consul", cluster: "dc1", failureTolerance: 1 },
        members: ["a", "b", "c"].map((name) => ({ name, role: "voter", version: "1.7.3" })),
        elections: [{ name: "job", holder: { id: "web-1", token: String(tenure.token) }, waiting: 0 }],
      });
      const { ID } = await callConsul(a, "PUT", "session/create", { TTL: "10m", LockDelay: "10s" });
      expect((await diagnosis(scene, ["lock-delay-short"])).findings[0].keys).toMatchObject([{ key: ID }]);
      expect((await scene.run(["doctor"])).stdout).toMatch(
        /^Consul datacenter dc1.*TTL 600 s, lock delay 10 s/s,
      );
      await callConsul(a, "PUT", `session/destroy/${ID}`);
      await c.kill();
      expect((await diagnosis(scene, ["tolerance-lost"])).failureTolerance).toBe(0);
      await b.kill();
      await diagnosis(scene, ["no-quorum"]);
      await a.kill();
      await diagnosis(scene, ["bad-endpoint"]);
    },
  );

  scenario("doctor sees that Consul gave a non-voter a vote", async (scene, start) => {
    const quick = { autopilot: { server_stabilization_time: "1s" }, bootstrap_expect: 2 };
    await start(3, (at) => (at === 2 ? { ...quick, non_voting_server: true, bootstrap_expect: 0 } : quick));
    expect((await diagnosis(scene, ["non-voter-votes"])).findings[0].members).toEqual(["c"]);
  });

  scenario("doctor sees a node that came back under another name", async (scene, start) => {
    const [a, , c] = await start(3, { autopilot: { cleanup_dead_servers: false } });
    await diagnosis(scene, []);
    await c.kill();
    await diagnosis(scene, ["tolerance-lost"]);
    const config = JSON.parse(readFileSync(c.configFile, "utf8"));
    writeFileSync(c.configFile, JSON.stringify({ ...config, node_name: "temporary" }));
    // It waits for a node of this name to be registered, which the new one may never be.
    c.name = a.name;
    await c.start();
    const duplicates = async () => {
      const { findings } = JSON.parse((await scene.run(["doctor", "--json"])).stdout);
      return findings.find(({ code }) => code === "duplicate-id");
    };
    const { members } = await vi.waitUntil(duplicates, { timeout: 80_000, interval: 1000 });
    expect(members.sort()).toEqual(["c", "temporary"]);
  });
});
