// Within a namespace the default ports are free, so the commands run just as the pages have them.
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { TENURE } from "../../harness/servers.js";
import { base64, postJson } from "../support/gateway.js";
import { isolated } from "../support/isolated.js";
import { Program } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";

const SERVER = { url: "http://127.0.0.1:2379" };

function scriptsOf(page) {
  const text = readFileSync(new URL(`../../docs/${page}`, import.meta.url), "utf8");
  return [...text.matchAll(/^ *```sh\n(.*?)^ *```/gms)].map(([, script]) => script);
}

/** Resolves to what the script printed. What it leaves running ends with the test. */
async function shell(script, cwd) {
  const env = { PATH: `${cwd}:${process.env.PATH}`, ETCDCTL_API: "3" };
  const bash = new Program("bash", ["-ec", `${script}echo finished; sleep infinity`], {
    cwd,
    env,
    detached: true,
  });
  onTestFinished(() => void (bash.running && process.kill(-bash.child.pid, "SIGKILL")));
  await bash.until(() => bash.output.includes("finished\n"));
  return bash.output;
}

isolated(import.meta.url, () => {
  test("the commands of moving-from-etcd.md work, and then those of etcd-api.md", {
    timeout: 180_000,
  }, async () => {
    const cwd = scratchDirectory();
    symlinkSync(TENURE, join(cwd, "tenure"));
    const etcd = new Program("etcd", [], { cwd });
    onTestFinished(() => etcd.kill());
    await etcd.until(async () => (await postJson(SERVER, "lease/grant", { ID: 5, TTL: 600 })).status === 200);
    const key = base64("moved");
    await postJson(SERVER, "kv/put", { key, value: base64("intact"), lease: 5 });
    const before = (await postJson(SERVER, "kv/range", { key })).body;

    const [copy, start] = scriptsOf("moving-from-etcd.md");
    await shell(copy, cwd);
    await etcd.kill("SIGTERM");
    expect(await shell(start, cwd)).toContain("moved\nintact\n");
    const after = (await postJson(SERVER, "kv/range", { key })).body;
    expect(after.kvs).toEqual(before.kvs);
    expect(after.header.revision).toHaveLength(16);

    const printed = await shell(scriptsOf("etcd-api.md").join(""), cwd);
    for (const part of ['"value":"aGVsbG8="', '"key":"am9iLzc="']) expect(printed).toContain(part);
    expect(printed).not.toContain('"error"');
  });
});
