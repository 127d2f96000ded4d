import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { expect, test } from "vitest";
import { reservePort } from "../../../harness/ports.js";
import { ETCD_SAMPLES } from "../../../src/cli/serve/etcd.fixture.js";
import { examples, launch, makeShell, PATIENTLY, SLOW } from "./harness.js";

test.each(["etcd", "tenure serve"])("%s takes one file to mean the same", SLOW, async (program) => {
  const { cwd, env, sh } = makeShell({ ETCD_NAME: "loses" });
  const [client, peer] = [await reservePort(), await reservePort()];
  await sh("tenure certs m=127.0.0.1 --client root");
  const file = ETCD_SAMPLES["with the v2 API"]
    .replaceAll("http://localhost:2379", `https://127.0.0.1:${client}`)
    .replaceAll("http://localhost:2380", `https://127.0.0.1:${peer}`)
    .replace("'default'", "wins")
    .replace("initial-cluster:", `$& wins=https://127.0.0.1:${peer}`)
    .replaceAll(" cert-file:", "$& certs/m.crt")
    .replaceAll(" key-file:", "$& certs/m.key")
    .replaceAll(" trusted-ca-file:", "$& certs/ca.crt")
    .replaceAll("client-cert-auth: false", "client-cert-auth: yes");
  const more =
    "experimental-watch-progress-notify-interval: 200000000\nmax-request-bytes: 1000\nenable-grpc-gateway: true\n";
  writeFileSync(join(cwd, "etcd.yml"), file + more);
  launch([...program.split(" "), "--config-file", "etcd.yml"], { cwd, env });

  const etcdctl = `etcdctl --endpoints https://127.0.0.1:${client} --cacert certs/ca.crt`;
  const known = `${etcdctl} --cert certs/root.crt --key certs/root.key`;
  await expect.poll(() => sh(`${known} member list`), PATIENTLY).toContain(`wins, https://127.0.0.1:${peer}`);
  await expect(sh(`${known} put k ${"v".repeat(1001)}`)).rejects.toThrow(/too large/);
  await expect(sh(`${etcdctl} --command-timeout 500ms get k`)).rejects.toMatchObject({ code: 1 });

  // Created, then a notice: the interval was taken for 200 ms.
  const [ca, cert, key] = ["ca.crt", "root.crt", "root.key"].map((name) =>
    readFileSync(join(cwd, "certs", name)),
  );
  const watch = request(`https://127.0.0.1:${client}/v3/watch`, { method: "POST", ca, cert, key });
  watch.end(JSON.stringify({ create_request: { key: "aw==", progress_notify: true } }));
  const [response] = await once(watch, "response");
  let received = "";
  for await (const chunk of response) {
    received += chunk;
    if (/("result".*){2}/s.test(received)) break;
  }
  expect(received).toMatch(/"created":true.*"result"/s);
});

test("the configuration page's file prints what the page says, and is a file again", async () => {
  const { cwd, sh } = makeShell();
  const [file] = examples("The file", "docs/configuration.md");
  const [command, shown] = examples("Printing the result", "docs/configuration.md");
  writeFileSync(join(cwd, "tenure.yaml"), file);
  const printed = await sh(command);
  expect(printed.split("\n")).toEqual(expect.arrayContaining(shown.split("\n")));
  writeFileSync(join(cwd, "again.yaml"), printed);
  const again = await sh("cat again.yaml | tenure serve --config-file /dev/stdin --print-config --json");
  expect(JSON.parse(again).settings).toMatchObject({
    name: "a",
    "log-level": "warn",
    "scrub-interval": "10m",
  });
});
