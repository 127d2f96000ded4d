// That the benchmark works, and that its checks can fail. Nothing here is about speed.
import { execFile, execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { checkFilled, fill } from "../../bench/fill.js";
import { ratioAtLeast } from "../../bench/measure.js";
import { readFirst } from "../../bench/measures/growth-keys.js";
import { renew } from "../../bench/measures/growth-leases.js";
import { checkSuccession } from "../../bench/measures/hand-over.js";
import { MEASURES } from "../../bench/measures/index.js";
import { abandonLease } from "../../bench/measures/lease.js";
import { getsLike, sampleGet } from "../../bench/measures/throughput.js";
import { Audience } from "../../bench/measures/watchers.js";
import { percentile } from "../../bench/pace.js";
import { rowsOf } from "../../bench/table.js";
import { Writer } from "../../bench/writer.js";
import { startCluster } from "../../harness/servers.js";
import { connect } from "../../src/client/index.js";
import { scratchDirectory } from "../support/scratch.js";

function bench(args, env = {}) {
  return new Promise((resolve) => {
    const child = execFile(
      process.execPath,
      ["build/bench/main.js", ...args],
      { env: { ...process.env, ...env } },
      (error, stdout, stderr) => resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
    onTestFinished(() => void child.kill());
  });
}

describe("the command", () => {
  beforeAll(() => void execFileSync(process.execPath, ["scripts/build.js", "--tools"]));

  // One of each kind: the others differ only in the number of members.
  const names = [
    "puts-3",
    "gets-1",
    "serial-1",
    "secure-3",
    "library",
    "burst",
    "hand-over",
    "command",
    "elections-1000",
    "overload-small",
    "distance-100",
    "watchers",
    "idle",
    "footprint",
    "growth-keys",
    "growth-leases",
    "growth-watchers",
    "gap-kill",
    "gap-freeze",
    "lease",
    "join",
    "backup",
    "curator-1000",
    "saturation",
    "checks",
    "repair",
  ];
  test.each(names)("a quick run of %s prints its figures, judges none, and cleans up", async (name) => {
    const temporary = scratchDirectory();
    const { code, stdout, stderr } = await bench([name, "--quick"], { TMPDIR: temporary });
    expect(code, stderr).toBe(0);
    const { figures, programs } = MEASURES.find((measure) => measure.name === name);
    const rows = stdout.split("\n").filter((line) => line.startsWith(`| ${name} |`));
    expect(rows).toHaveLength(figures.length);
    for (const row of rows) {
      const [, , , tenure, etcd, , , met] = row.split("|").map((cell) => cell.trim());
      expect(tenure).toMatch(/^[\d,.]+$/);
      expect(etcd).toMatch(programs.includes("etcd") ? /^[\d,.]+$/ : /^$/);
      expect(met).toBe("");
    }
    expect(stdout).toMatch(/not measurements.*Tenure \d.*etcd 3\.\d/s);
    expect(readdirSync(temporary)).toEqual([]);
  });

  test("a missing program is an error that says what to install", async () => {
    const { code, stderr } = await bench(["--quick"], { PATH: scratchDirectory() });
    expect(code).toBe(1);
    expect(stderr).toContain("apt-get install etcd-server");
  });

  test("an unknown name is an error that lists the names, which the manual explains", async () => {
    const { code, stderr } = await bench(["put"]);
    expect(code).toBe(1);
    const manual = readFileSync("docs/performance.md", "utf8");
    for (const { name } of MEASURES) {
      expect(stderr).toContain(name);
      expect(manual).toContain(`\`${name}\``);
    }
  });
});

describe("work that was not done fails", () => {
  const round = (name, cluster) => MEASURES.find((measure) => measure.name === name).round(cluster, true);

  async function start(flags) {
    const cluster = await startCluster("tenure", 1, flags);
    onTestFinished(cluster.remove);
    const client = await connect(cluster.endpoints);
    onTestFinished(() => client.close());
    return { cluster, member: cluster.members[0], client };
  }

  /** Deletes a key once it is put. */
  async function deleteWhenPut(client, key) {
    for await (const _ of client.kv.watch(key, { fromRevision: 1n })) return client.kv.delete(key);
  }

  test("puts that are answered with a refusal", async () => {
    const { cluster, client } = await start(["--quota-backend-bytes", "200"]);
    await client.kv.put("filler", "x".repeat(200));
    await expect(round("puts-1", cluster)).rejects.toThrow("400 puts raised the revision by 0");
  });

  test("gets that find nothing", async () => {
    const { member, client } = await start();
    const sample = await sampleGet(member);
    await client.kv.delete("key");
    await expect(getsLike(sample, member, 400)).rejects.toThrow(/400 gets returned \d+ bytes/);
  });

  test("watchers that are sent another write", async () => {
    const { member, client } = await start();
    const audience = new Audience(member);
    onTestFinished(() => audience.leave());
    await audience.seat(20);
    await client.kv.put("watched", "another");
    await expect(audience.perform(1)).rejects.toThrow("other than the last write");
  });

  test("a lease that ends early", async () => {
    const { member, client } = await start();
    // So long that only the delete can end it, and no kill comes in between.
    const times = { ttlS: 600, periodMs: 600_000, limitS: 600 };
    await Promise.all([
      deleteWhenPut(client, "leased"),
      expect(abandonLease([member], times)).rejects.toThrow("a lease of 600 s ended after"),
    ]);
  });

  test("a range that lacks a key, and a renewal of a lease that is gone", async () => {
    const { member, client } = await start();
    await fill(member, 10, 256);
    await client.kv.delete("data/00000004");
    await expect(readFirst(member, 5)).rejects.toThrow("4 of 5 keys");
    await expect(renew(member, 1, Infinity)).rejects.toThrow("lease 1 was not renewed");
  });

  test("locks that overlap, or whose tokens fall", async () => {
    const { client } = await start();
    const [older, newer] = [await client.lock("a"), await client.lock("b")];
    expect(() => checkSuccession(older, newer)).toThrow("was held");
    await Promise.all([older.release(), newer.release()]);
    checkSuccession(older, newer);
    expect(() => checkSuccession(newer, older)).toThrow("came after");
  });

  test("acknowledged puts and stored keys that are gone", async () => {
    const { member, client } = await start();
    await fill(member, 150, 10);
    const writer = new Writer([member], 2);
    await writer.progress(5).finally(() => writer.stop());
    await writer.checkKeptBy(member);
    await client.kv.delete("", { prefix: true });
    await expect(writer.checkKeptBy(member)).rejects.toThrow("acknowledged puts");
    await expect(checkFilled(member, 150)).rejects.toThrow("holds 0 of 150 keys");
  });
});

describe("the table", () => {
  const rounds = (...values) => values.map((value) => [value]);
  const row = (figure, tenure, etcd) =>
    rowsOf({ name: "n", figures: [{ title: "t", unit: "u", ...figure }] }, { tenure, etcd }, false)[0];

  test("gives the median, the spread, the ratio and the verdict", () => {
    const [tenure, etcd] = [rounds(9000, 800, 1000), rounds(3000, 1000)];
    expect(row({ target: ratioAtLeast(0.5) }, tenure, etcd)).toBe(
      "| n | t (u) | 1,000 (800 to 9,000) | 2,000 (1,000 to 3,000) | 0.5 | ratio ≥ 0.5 | yes |",
    );
    expect(row({ target: ratioAtLeast(0.6) }, tenure, etcd)).toContain("| **no** |");
  });

  test("a percentile is a value that was seen, and there is none of nothing", () => {
    const sorted = Array.from({ length: 200 }, (_, index) => index + 1);
    expect([50, 99, 100].map((percent) => percentile(sorted, percent))).toEqual([100, 198, 200]);
    expect(() => percentile([], 50)).toThrow("no operation was timed");
  });

  test("takes no ratio of a round that gave up, and lets one bad round miss a bound", () => {
    const [lease] = MEASURES.find(({ name }) => name === "lease").figures;
    expect(row(lease, rounds(5.2, 5.2, 7), rounds(20))).toContain(
      "| 5.2 (5.2 to 7) | over 20 |  | 5 to 6.5 s | **no** |",
    );
  });
});
