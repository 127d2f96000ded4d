import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TENURE } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { ok, rolesAt, run, settled, start, urlsOf } from "../../support/commands.js";
import { freeUrl, prepared, started } from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";

const PAGE = readFileSync(new URL("../../../docs/membership.md", import.meta.url), "utf8");
const URLS = /http:\/\/\S+/g;

test("the commands of docs/membership.md work, in the order of the page", async () => {
  const members = await started(3);
  await settled(members);
  const path = scratchDirectory();
  symlinkSync(TENURE, join(path, "tenure"));
  const env = { PATH: `${path}:${process.env.PATH}`, TENURE_ENDPOINTS: urlsOf(members).join() };
  const script = [...PAGE.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join("");
  const ours = new Map([["http://127.0.0.1:2379", members[0].url]]);
  for (const [url] of script.matchAll(URLS)) if (!ours.has(url)) ours.set(url, await freeUrl());
  const lines = script
    .replace(URLS, (url) => ours.get(url))
    .replaceAll("\\\n", "")
    .trimEnd()
    .split("\n");

  const servers = new Map();
  for (const line of lines) {
    if (!line.startsWith("tenure serve")) {
      await ok(run("sh", ["-ec", line], { env }));
      continue;
    }
    const flags = line.split(/ +/).slice(2);
    const given = (flag) => (flags.includes(flag) ? flags[flags.indexOf(flag) + 1] : undefined);
    const directory = given("--data-dir") ?? `${given("--name")}.tenure`;
    const server = await prepared(given("--name"));
    server.url = given("--listen-client-urls");
    const earlier = servers.get(directory);
    await earlier?.kill("SIGTERM");
    server.command.splice(3, Infinity, ...flags, "--data-dir", (earlier ?? server).directory.path);
    servers.set(directory, server);
    await start(server);
  }

  await until(async () => "far" in (await rolesAt(members[0])));
  expect(await rolesAt(members[0])).toEqual({ a: "voter", b: "voter", d: "voter", far: "non-voter" });
});
