import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { Scene } from "../../cli/harness.js";
import { startedEtcd } from "../../support/backup.js";
import { call, freeUrl, MANY_STARTS, pair, started } from "../../support/members.js";

const PAGE = readFileSync(new URL("../../../docs/backup.md", import.meta.url), "utf8");
const URLS = /http:\/\/[\d.:]+/g;

test("the commands of docs/backup.md work, in the order of the page", MANY_STARTS, async (context) => {
  const [[member], etcd] = await Promise.all([started(1), startedEtcd()]);
  await call(member, KV.method.put, pair("k", "kept"));
  const scene = new Scene(context, member.url);
  const blocks = [...PAGE.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block);
  const ours = new Map([["http://127.0.0.1:42379", etcd.url]]);
  for (const [url] of blocks.join("").matchAll(URLS)) if (!ours.has(url)) ours.set(url, await freeUrl());

  let output = "";
  for (const block of blocks) {
    const check = block.includes("tenure serve") ? "tenure get k --endpoints http://127.0.0.1:12379" : "";
    const script = (block + check).replace(URLS, (url) => ours.get(url));
    const { code, stdout, stderr } = await scene.example(script);
    expect(code, stderr).toBe(0);
    output += stdout;
  }
  expect(output).toMatch(
    /is a sound backup.*of 3 voters.*kept.*can be restored.*1 of 1 voter.*kept.*etcd 3/s,
  );
  const labels = (text) => /sound backup.*\n((?: .*\n)+)/.exec(text)[1].match(/^ +\w+/gm);
  expect(labels(output)).toEqual(labels(PAGE));
});
