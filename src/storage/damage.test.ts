import { describe, expect, test } from "vitest";
import { marks } from "../base/coverage.js";
import { SEAL_DELAY_MS } from "./sealer.js";
import { bytesOf, copyOf, entriesOf, Machine, sealed } from "./storage.fixture.js";

const FIRST_LOG = "log-0000000000000001";
/** A record's header, which is all that a new directory's segment holds. */
const HEADER_BYTES = 40;
const TWINS = ["identity", "vote", "vote-twin"];

async function expectRefusal(machine, kind, text) {
  const dump = () =>
    [...machine.disk.contents()].map(([name, bytes]) => [name, Buffer.from(bytes).toString("hex")]);
  const before = dump();
  await expect(machine.open()).rejects.toMatchObject({ kind, message: expect.stringContaining(text) });
  expect(dump()).toEqual(before);
  expect(machine.disk.openFiles).toBe(0);
}

describe("a sealed directory with no peers", () => {
  test("is refused, and left unchanged, if any byte is flipped in a file with no twin", async () => {
    const machine = await sealed();
    const files = machine.disk.contents();
    expect(machine.names("log")).toHaveLength(3);
    for (const [name, bytes] of files) {
      for (let offset = 0; !TWINS.includes(name) && offset < bytes.length; offset++) {
        for (const mask of [0x01, 0xff]) {
          machine.disk.flipByte(name, offset, mask);
          const refusal = { kind: "damaged", message: expect.stringContaining(`/simulated/${name} `) };
          await expect(machine.open(), `${name} at ${offset}`).rejects.toMatchObject(refusal);
          machine.disk.flipByte(name, offset, mask);
        }
      }
    }
    expect(machine.disk.contents()).toEqual(files);
  });

  test("keeps its latest vote whichever byte of the vote is flipped", async () => {
    const files = (await sealed()).disk.contents();
    const expected = await (await copyOf(files)).open();
    expect(expected.vote).toEqual({ term: 2, votedFor: 8n });
    // Every byte of every copy, each time with its share of the padding.
    for (let block = 0; block < 4; block++) {
      for (let first = 0; first < 32; first++) {
        const machine = await copyOf(files);
        await machine.tamper("vote-twin");
        for (let at = first; at < 4096; at += 32) machine.disk.flipByte("vote", block * 4096 + at);
        expect(await machine.open()).toEqual(expected);
      }
    }
  });

  test("does not fall back to an older vote when all copies of the latest are bad", async () => {
    const machine = await sealed();
    machine.hasPeers = true;
    for (const name of ["vote", "vote-twin"])
      for (const offset of [12, 4096 + 12]) machine.disk.flipByte(name, offset);
    await expectRefusal(machine, "damaged", "vote has no intact copy");
    await expectRefusal(machine, "damaged", "tenure member remove");
  });

  test("is refused if a file is missing, empty or short, unless it has a twin", async () => {
    const files = (await sealed()).disk.contents();
    const expected = await (await copyOf(files)).open();
    for (const [name, bytes] of files) {
      // A record of one entry has 56 bytes, so one of these cuts falls between two records.
      for (const rest of [undefined, bytes.subarray(0, 0), bytes.subarray(0, -1), bytes.subarray(0, -56)]) {
        const machine = await copyOf(files);
        await machine.tamper(name, rest);
        if (TWINS.includes(name)) expect([await machine.open(), machine.mended]).toEqual([expected, [name]]);
        else await expectRefusal(machine, "damaged", `${name} ${rest === undefined ? "is missing" : ""}`);
      }
    }
  });

  test("is refused if a segment or the snapshot is another directory's", async () => {
    const other = new Machine(2, 100);
    await other.open();
    await other.write({ entries: entriesOf(1, 1, 2) });
    await other.snapshot(1, 2);
    for (const name of [FIRST_LOG, "snapshot-0000000000000001"]) {
      const machine = await sealed();
      await machine.tamper(name, other.disk.contents().get(name));
      await expectRefusal(machine, "damaged", name);
    }
  });

  test("is refused if its manifest is from segments ago", async () => {
    const machine = new Machine(1, 1);
    await machine.open();
    await machine.write({ entries: entriesOf(1, 1, 1) });
    const manifest = machine.disk.contents().get("manifest");
    for (const index of [2, 3]) await machine.write({ entries: entriesOf(index, index, 1) });
    await machine.tamper("manifest", manifest);
    await expectRefusal(machine, "damaged", "manifest is older than log-");
  });

  test("is refused if its format is newer", async () => {
    const machine = await sealed();
    await machine.tamper("manifest", bytesOf("tenure data format 2\nanything"));
    await expectRefusal(
      machine,
      "newer-format",
      "has format 2, and this release of Tenure reads only format 1",
    );
  });
});

describe("after a crash", () => {
  /** Two records of 56 bytes, not yet sealed. */
  async function unsealed() {
    const machine = new Machine();
    await machine.open();
    for (const index of [1, 2]) await machine.write({ entries: entriesOf(index, index, 1) });
    return machine;
  }

  test("a bad last record is dropped with a warning, and the log goes on", async () => {
    for (let offset = 0; offset < 56; offset++) {
      const machine = await unsealed();
      machine.disk.flipByte(FIRST_LOG, HEADER_BYTES + 56 + offset);
      expect((await machine.open()).entries).toEqual(entriesOf(1, 1, 1));
      await machine.write({ entries: entriesOf(2, 3, 2) });
      expect((await machine.afterPowerLoss()).entries).toEqual([
        ...entriesOf(1, 1, 1),
        ...entriesOf(2, 3, 2),
      ]);
      expect(machine.logged).toMatchObject([
        { level: "warn", file: `/simulated/${FIRST_LOG}`, offset: HEADER_BYTES + 56, bytes: 56 },
      ]);
    }
  });

  test("a bad record is refused if another was begun after it", async () => {
    for (let offset = 0; offset < 56; offset++) {
      const machine = await unsealed();
      machine.disk.flipByte(FIRST_LOG, HEADER_BYTES + offset);
      await expectRefusal(machine, "damaged", `bad record at byte ${HEADER_BYTES}`);
    }
  });

  test("a bad last record is refused once the seal's delay has passed", async () => {
    const machine = await unsealed();
    await machine.time.advance(SEAL_DELAY_MS);
    machine.disk.flipByte(FIRST_LOG, HEADER_BYTES + 56);
    await expectRefusal(machine, "damaged", "in data that was synced");
  });

  test("zeros after the last record are room that was not used, and no cause for a warning", async () => {
    const machine = await unsealed();
    await machine.tamper(FIRST_LOG, Buffer.concat([machine.disk.contents().get(FIRST_LOG)], 1000));
    const before = marks.get("storage: dropped a torn tail");
    expect((await machine.open()).entries).toEqual(entriesOf(1, 2, 1));
    expect((await machine.open()).entries).toEqual(entriesOf(1, 2, 1));
    expect(marks.get("storage: dropped a torn tail")).toBe(before);
  });

  test("a torn record is dropped even if its value is a copy of the log itself", async () => {
    const machine = await unsealed();
    const data = machine.disk.contents().get(FIRST_LOG);
    await machine.write({ entries: [{ index: 3, term: 1, kind: 1, data }] });
    machine.disk.flipByte(FIRST_LOG, data.length);
    expect((await machine.open()).entries).toEqual(entriesOf(1, 2, 1));
  });
});

describe("files that are not Tenure's", () => {
  test("etcd's directory is refused", async () => {
    await expectRefusal(await copyOf([["member", bytesOf("")]]), "foreign", "etcd's data directory");
  });

  test("others are left alone", async () => {
    const names = ["log-1", "lost+found", "partial-notes", "snapshot-0000000000000001.bak"];
    const machine = await copyOf(names.map((name) => [name, bytesOf(name)]));
    await machine.open();
    await machine.open();
    expect(machine.names()).toEqual(expect.arrayContaining(names));
  });
});
