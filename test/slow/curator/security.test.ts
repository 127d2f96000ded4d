import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { clientFlags, LOOPBACK, makePki, serverFlags } from "../../../harness/pki.js";
import { startCluster } from "../../../harness/servers.js";
import { Scene } from "../../cli/harness.js";

const LIMIT = { timeout: 240_000 };

async function startCurator(scene, id, flags) {
  const copy = scene.start(["curator", "--id", id, "--json", "--ttl", "5m", "--auto-approve", ...flags]);
  await scene.says(copy, "a leads");
  await scene.until(() => copy.stdout.endsWith("\n"));
  return Object.assign(copy, JSON.parse(copy.stdout));
}

test(
  "it runs on a store with TLS and auth, given only the prefixes that the guide names",
  LIMIT,
  async (context) => {
    const scene = new Scene(context, "");
    const pki = await makePki(scene.path);
    const [member, root] = [await pki.issue("member", LOOPBACK), await pki.issue("root")];
    const peerFlags = serverFlags(member, "peer-");
    const store = await startCluster("tenure", 1, [...serverFlags(member), ...peerFlags], root);
    context.onTestFinished(() => store.remove());
    scene.env.TENURE_ENDPOINTS = store.endpoints;
    writeFileSync(join(scene.path, "password"), "a long password");
    for (const line of [
      "user add root --new-password-file password",
      "user add fleet --new-password-file password",
      "role add fleet",
      "role grant-permission fleet readwrite curator/ --prefix",
      "role grant-permission fleet readwrite _curator/curator/ --prefix",
      "user grant-role fleet fleet",
      "auth enable",
    ]) {
      const { code, stderr } = await scene.run([...line.split(" "), ...clientFlags(root)]);
      expect(code, stderr).toBe(0);
    }

    const flags = ["--listen", "http://127.0.0.1:0", ...clientFlags(await pki.issue("someone"))];
    const a = await startCurator(scene, "a", [...flags, "--user", "fleet", "--password-file", "password"]);
    const agent = scene.start(["agent", "--name", "n1", "--data-dir", "n1", "--curator", a.address]);
    await scene.says(agent, "n1 is UP");
    expect(a.stderr).not.toContain('"warn"');
  },
);

test(
  "copies and agents take up a new CA and certificate, and outlast a broken one",
  LIMIT,
  async (context) => {
    const store = await startCluster("tenure", 1);
    context.onTestFinished(() => store.remove());
    const scene = new Scene(context, store.endpoints);
    const { ca, cert, key } = await (await makePki(scene.path)).issue("curator", LOOPBACK);
    const nextPki = await makePki(scene.path, "next");
    const flags = ["--listen", "https://127.0.0.1:0", "--curator-cert", cert, "--curator-key", key];
    scene.env.TENURE_CURATOR_CACERT = ca;
    const [a, b] = [await startCurator(scene, "a", flags), await startCurator(scene, "b", flags)];
    scene.env.TENURE_CURATOR = b.address;

    writeFileSync(cert, "damaged");
    await scene.says(b, "keeps its old certificates");
    expect((await scene.run(["node", "list"])).code).toBe(0);

    const agentCa = join(scene.path, "agent-ca.crt");
    copyFileSync(ca, agentCa);
    copyFileSync(nextPki.ca, ca);
    await nextPki.issue("curator", LOOPBACK);
    for (const copy of [a, b]) await scene.says(copy, "reloaded certificates");
    const agent = scene.start(["agent", "--name", "n1", "--data-dir", "n1"], {
      TENURE_CURATOR_CACERT: agentCa,
    });
    await scene.says(agent, "cannot be reached");
    copyFileSync(nextPki.ca, agentCa);
    await scene.says(agent, "n1 is UP");
  },
);
