// Data stored by a release opens, whole, in every later one. The fixtures in test/formats/ never change.
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { FORMAT_VERSION } from "../../src/storage/manifest.js";
import { askerAt, base64, pastAt, presentAt, ROOT } from "../formats/answers.js";
import { snapshot } from "../support/backup.js";
import { ok } from "../support/commands.js";
import { prepared } from "../support/members.js";

const FIXTURES = resolve("test/formats");
const formats = readdirSync(FIXTURES).filter((name) => /^\d+$/.test(name));

test("every format has its fixtures", () => {
  expect(formats.map(Number).sort((a, b) => a - b)).toEqual(
    Array.from({ length: FORMAT_VERSION }, (_, at) => at + 1),
  );
});

describe.each(formats)("format %s", (format) => {
  const { present, past } = JSON.parse(readFileSync(join(FIXTURES, format, "answers.json"), "utf8"));

  test("a data directory opens whole, takes writes, and opens again", async () => {
    const member = await prepared("default");
    cpSync(join(FIXTURES, format, "data"), member.directory.path, { recursive: true });
    await member.start();
    // A later release may say more.
    expect(await presentAt(member.url)).toMatchObject(present);
    const lastRevision = past.firstRevision + past.revisions.length - 1;
    expect(await pastAt(member.url, past.firstRevision, lastRevision)).toEqual(past);

    const added = { key: base64("~last"), value: base64("new") };
    await (await askerAt(member.url, ROOT))("/v3/kv/put", added);
    await member.kill();
    await member.start();
    expect(await presentAt(member.url)).toMatchObject({ ...present, keys: [...present.keys, added] });
  });

  test("a backup restores whole", async () => {
    const member = await prepared("default");
    const flags = ["--data-dir", member.directory.path, "--listen-peer-urls", member.peerUrl];
    await ok(snapshot("restore", join(FIXTURES, format, "backup"), ...flags));
    await member.start();
    expect(await presentAt(member.url)).toMatchObject(present);
  });
});
