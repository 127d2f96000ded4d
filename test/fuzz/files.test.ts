// A file is used or refused with a typed error, even if its checksums are good. src/storage/damage.test.ts has
// the changes that checksums catch.
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { ETCD_SAMPLES } from "../../src/cli/serve/etcd.fixture.js";
import { KNOWN_NAMES } from "../../src/cli/serve/setting.js";
import { readSources } from "../../src/cli/serve/sources.js";
import { BackupEncoder } from "../../src/protocol/backup.js";
import { BackupSummarySchema } from "../../src/protocol/generated/backup_pb.js";
import { CommandSchema } from "../../src/protocol/generated/command_pb.js";
import { IdentitySchema } from "../../src/protocol/generated/configuration_pb.js";
import { StateChunkSchema } from "../../src/protocol/generated/snapshot_pb.js";
import { ManifestSchema, SnapshotPreambleSchema } from "../../src/protocol/generated/storage_pb.js";
import { EntryKind } from "../../src/raft/durable.js";
import { inMemory } from "../../src/server/backup/file.fixture.js";
import { checkBackup } from "../../src/server/backup/file.js";
import { planRestoration, reserve, seed } from "../../src/server/backup/seed.js";
import { configure } from "../../src/server/config/config.js";
import { Machine } from "../../src/storage/storage.fixture.js";
import { fuzz } from "../support/fuzz.js";
import { scratchDirectory } from "../support/scratch.js";
import { readAsSurvivor, soundDirectory, startOn } from "./directory.js";
import { decoded, forgeLog, forgeManifest, forgeSnapshot, forgeTail, forgeVote } from "./forge.js";
import { mutateBytes, mutateMessage, noise, times, wildInteger, wildJson, wildText } from "./wild.js";

const sound = await soundDirectory();

/** Changes a field of an encoded message, or just its bytes. */
function mutation(dice, schema) {
  if (dice.chance(0.3)) return (bytes) => mutateBytes(dice, bytes);
  return decoded(schema, (message) => mutateMessage(dice, schema, message));
}

function mutateEntry(dice, batches) {
  const entry = dice.pick(batches.flatMap(({ entries }) => entries));
  if (entry.kind === EntryKind.COMMAND && dice.chance(0.7))
    entry.data = mutation(dice, CommandSchema)(entry.data);
  else entry[dice.pick(["term", "kind"])] = dice.integer(0, 4);
}

const FORGERIES = {
  manifest: (dice, files) => forgeManifest(files, mutation(dice, ManifestSchema)),
  identity: (dice, files) =>
    forgeManifest(
      files,
      decoded(ManifestSchema, (manifest) => {
        manifest.identity = mutation(dice, IdentitySchema)(manifest.identity);
      }),
    ),
  vote: (dice, files) => forgeVote(files, (bytes) => mutateBytes(dice, bytes)),
  preamble: (dice, files) =>
    forgeSnapshot(files, (payloads) => {
      if (dice.chance(0.1)) payloads.length = dice.integer(0, 1);
      else payloads[0] = mutation(dice, SnapshotPreambleSchema)(payloads[0]);
    }),
  state: (dice, files) =>
    forgeSnapshot(files, (payloads) => {
      const at = dice.integer(1, payloads.length - 1);
      payloads[at] = mutation(dice, StateChunkSchema)(payloads[at]);
    }),
  entry: (dice, files) => forgeLog(files, (batches) => mutateEntry(dice, batches)),
  record: (dice, files) =>
    forgeLog(
      files,
      () => {},
      (bytes) => (dice.chance(0.1) ? mutateBytes(dice, bytes) : bytes),
    ),
};

test("a data directory", () => {
  const reaches = ["manifest", "vote", "state", "record"].flatMap((part) => [
    `${part} serves`,
    `${part} damaged`,
  ]);
  return fuzz(
    {
      runs: 10,
      reaches: [...reaches, "entry serves", "entry unknown-entry", "survivor read", "survivor damaged"],
    },
    async (dice, count) => {
      for (const [part, forge] of Object.entries(FORGERIES)) {
        const files = new Map(sound.files);
        forge(dice, files);
        try {
          count(`${part} ${await startOn(files)}`);
          count(`survivor ${await readAsSurvivor(files)}`);
        } catch (cause) {
          throw new Error(`with a forged ${part}`, { cause });
        }
      }
    },
  );
});

test("nothing in the zeros after the log costs an entry", () =>
  fuzz({ runs: 10, reaches: ["zeros", "stray bytes"] }, async (dice, count) => {
    const files = new Map(sound.files);
    const zeros = Buffer.alloc(dice.pick([1, 39, 40, 41, 4096, 70_000]));
    const stray = dice.pick([noise(dice), Buffer.from(dice.pick([...files.values()]))]);
    const tail = dice.pick([zeros, mutateBytes(dice, zeros), Buffer.concat([zeros, stray, zeros]), stray]);
    forgeTail(files, tail);
    const lastWrite = async (world) => expect(await world.get("last")).toBe("v");
    expect(await startOn(files, lastWrite)).toBe("serves");
    count(tail.equals(zeros) ? "zeros" : "stray bytes");
  }));

function wildBackup(dice) {
  const summary = create(BackupSummarySchema, {
    cluster: 7n,
    index: 99n,
    term: 2n,
    revision: 50n,
    featureLevel: 1,
  });
  const part = dice.pick(["summary", "state", "file"]);
  if (part === "summary") mutateMessage(dice, BackupSummarySchema, summary);
  const chunks = sound.chunks.map((chunk) =>
    part === "state" ? mutation(dice, StateChunkSchema)(chunk) : chunk,
  );
  const encoder = new BackupEncoder();
  const frames = chunks.map((chunk) => encoder.add(chunk.length > 0 ? chunk : Buffer.of(0)));
  const bytes = Buffer.concat([...frames, encoder.finish(summary)]);
  if (part !== "file") return bytes;
  const body = mutateBytes(dice, bytes.subarray(0, -32));
  return Buffer.concat([body, createHash("sha256").update(body).digest()]);
}

async function restoreAndStart(bytes) {
  const backup = await checkBackup(inMemory(bytes), "backup");
  const machine = new Machine();
  const disk = machine.mount();
  const { clock, dice } = machine;
  const restoration = planRestoration(backup.summary, {
    founders: [{ name: "a", peerUrls: ["http://a:2380"] }],
    clock,
  });
  await machine.run(reserve(disk));
  await machine.run(seed(backup, restoration, { disk, clock, random: dice.random }));
  return machine.disk.contents();
}

test("a backup", () =>
  fuzz({ runs: 10, reaches: ["serves", "backup", "bad summary", "damaged"] }, async (dice, count) => {
    for (const bytes of times(3, () => wildBackup(dice))) {
      const refused = (error) => {
        if (error.kind !== "backup") throw error;
        return error.message.includes("summary") ? "bad summary" : "backup";
      };
      count(await restoreAndStart(bytes).then((files) => startOn(files), refused));
    }
  }));

const YAML_PARTS = [
  "&a",
  "*a",
  "<<: *a",
  "!!binary",
  "!!set",
  "!!omap",
  "|",
  ">-",
  "? ",
  "- ",
  "---",
  "%YAML 1.1\n---",
];

function wildConfig(dice) {
  const value = () =>
    dice.pick([
      wildText(dice),
      wildInteger(dice),
      JSON.stringify(wildJson(dice)),
      `${dice.pick(YAML_PARTS)} a`,
    ]);
  const line = () =>
    dice.chance(0.9)
      ? `${dice.pick(KNOWN_NAMES)}: ${value()}`
      : `${dice.pick(YAML_PARTS)} ${wildText(dice)}: ${value()}`;
  const lines = times(dice.integer(1, 2), line).join("\n");
  if (dice.chance(0.7)) return lines;
  if (dice.chance(0.1)) return `name: ${dice.pick(["[", "{a: ", "- ", "? "]).repeat(dice.pick([50, 3000]))}`;
  if (dice.chance(0.1)) return noise(dice);
  const text = dice.chance(0.2) ? dice.pick(Object.values(ETCD_SAMPLES)) : lines;
  return mutateBytes(dice, Buffer.from(text, dice.pick(["utf8", "utf16le"])));
}

test("a configuration file", () => {
  const path = join(scratchDirectory(), "tenure.yaml");
  const causes = ["not valid YAML", "there is no setting", "is invalid", "not supported"];
  return fuzz({ runs: 5, reaches: ["accepted", ...causes] }, async (dice, count) => {
    for (const content of times(30, () => wildConfig(dice))) {
      writeFileSync(path, content);
      try {
        configure((await readSources([], { TENURE_CONFIG_FILE: path })).options);
        count("accepted");
      } catch (error) {
        expect(error.kind, `${error.stack}\nfrom ${String(content).slice(0, 300)}`).toBe("option");
        count(causes.find((cause) => error.message.includes(cause)) ?? "another cause");
      }
    }
  });
});
