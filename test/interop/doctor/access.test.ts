import { expect, onTestFinished, test } from "vitest";
import { clientFlags, LOOPBACK, makePki, serverFlags } from "../../../harness/pki.js";
import { startCluster } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { etcdctl, ok } from "../../support/commands.js";
import { doctor, findingsOf } from "../../support/doctor.js";
import { scratchDirectory } from "../../support/scratch.js";

test.each(["etcd", "tenure"])(
  "%s with TLS and authentication",
  async (program) => {
    const pki = await makePki(scratchDirectory());
    const [server, client] = [await pki.issue("server", LOOPBACK), await pki.issue("nobody")];
    const flags = [...serverFlags(server), ...serverFlags(server, "peer-")];
    const { members, remove } = await startCluster(program, 3, flags, client);
    onTestFinished(remove);
    const [a] = members;
    const tls = clientFlags(client);
    // A Tenure member tells its client URLs just after it begins to serve.
    await until(async () => (await ok(etcdctl(a, ...tls, "member", "list"))).match(/https:/g).length === 6);
    for (const command of [
      "user add root:secret",
      "role add root",
      "user grant-role root root",
      "auth enable",
    ]) {
      await ok(etcdctl(a, ...tls, ...command.split(" ")));
    }

    expect(await doctor(a, ...tls, "--user", "root:secret")).toMatchObject({
      verdict: "healthy",
      engine: program,
    });
    for (const credentials of [[], ["--user", "root:wrong"]]) {
      const report = await doctor(a, ...tls, ...credentials);
      expect(report.verdict).toBe("unknown");
      // Only etcd 3.4 lists its members to a stranger.
      const denials = program === "etcd" ? ["denied a", "denied b", "denied c"] : ["denied"];
      expect(findingsOf(report)).toEqual(expect.arrayContaining(denials));
    }
  },
  180_000,
);
