// What test/slow/chaos.test.ts cannot reach in a short run.
import { expect, test } from "vitest";
import { prefixOfEpoch, WATCHED } from "../client/protocol.js";
import { Journal } from "../journal.js";
import { LEAK_BYTES_PER_SECOND } from "../planted/defects.js";
import { pageOf } from "../report/page.js";
import { Judge } from "./judge.js";
import { LEVEL_RUN_MIN_MS, trendsOf } from "./level.js";
import { checkWork } from "./work.js";

function scene(program = "tenure") {
  const journal = new Journal({ program, seed: 1, planted: [] });
  const judge = new Judge(journal, ["p"]);
  judge.watches.begin("p", 1n);
  return { journal, judge, failed: () => journal.findings.map(({ check }) => check) };
}

const CHANGES = [1n, 2n, 2n, 3n, 4n, 5n].map((revision, n) => ({ revision, key: WATCHED + n, value: "v" }));

test.each([
  ["all of it", [0, 1, 2, 3, 4], []],
  ["a gap", [0, 3], ["watches"]],
  ["a lost end of a revision", [0, 1, 3], ["watches"]],
  ["a repeat", [0, 1, 2, 2], ["watches"]],
  ["a step back", [0, 1, 2, 3, 0], ["watches"]],
])("a watch that is judged after each event sees %s", (_, seen, checks) => {
  const { judge, journal, failed } = scene();
  for (const change of CHANGES) judge.witnessed(change);
  for (const position of seen) {
    judge.hear("p", { type: "event", change: CHANGES[position] });
    judge.watches.judge();
  }
  expect(failed()).toEqual(checks);
  expect(journal.counts.watchEvents).toBe(seen.length);
});

test("a watch that stops is behind", () => {
  const { judge } = scene();
  for (const change of CHANGES) judge.witnessed(change);
  judge.hear("p", { type: "event", change: CHANGES[0] });
  judge.watches.judge();
  expect([judge.watches.behind(1n), judge.watches.behind(2n)]).toEqual([[], ["p"]]);
});

test("an epoch's last write must still be there when it is judged", () => {
  const { judge, failed } = scene();
  const operation = { type: "write", client: "p", value: "v", invokedAt: 1, returnedAt: 2 };
  judge.hear("p", { type: "operation", key: `${prefixOfEpoch(0)}0`, operation });
  const read = { listing: { entries: [] }, invokedAt: 3, returnedAt: 4 };
  judge.registers.judge({ ...read, beforeEpoch: 0 });
  expect(failed()).toEqual([]);
  judge.registers.judge({ ...read, beforeEpoch: 1 });
  expect(failed()).toEqual(["linearizable"]);
});

test.each([
  ["tenure", "illegal"],
  ["etcd", "ok"],
])("a token that falls on %s is told of, and the verdict is %s", (program, verdict) => {
  const { judge, journal, failed } = scene(program);
  for (const [token, atMs] of [
    [9n, 1],
    [8n, 2],
  ]) {
    const record = { client: "p", name: "l", token, heldFromMs: atMs, heldUntilMs: atMs };
    judge.hear("p", { type: "tenure", record, ending: "released" });
  }
  expect([failed(), journal.verdict]).toEqual([["rising tokens"], verdict]);
});

test("an empty history is not enough, nor a frozen holder whose token was never refused", () => {
  const { journal } = scene();
  expect(checkWork(journal)).toContain("answered: 0 of");
  for (const name of Object.keys(journal.counts)) journal.counts[name] = 1000;
  journal.faults.push({ kind: "freeze-holder" });
  expect(checkWork(journal)).toBeUndefined();
  journal.counts.staleTokens = 0;
  expect(checkWork(journal)).toContain("stale tokens");
});

test("memory and disk are level through a warm-up, spikes and cycles, but not through a leak or a restart", () => {
  const levels = (usageAt) => {
    const samples = Array.from({ length: 3600 }, (_, second) => {
      const steady = {
        pid: 1,
        memoryBytes: second % 500 ? Math.min(second, 200) : 900,
        diskBytes: (second % 128) * 2 ** 18,
      };
      return { atMs: second * 1000, usage: { a: { ...steady, ...usageAt(second) } } };
    });
    return trendsOf("a", samples).map(({ what, level }) => `${what} ${level}`);
  };
  expect(levels(() => ({}))).toEqual(["memory true", "disk true"]);
  expect(levels((second) => ({ memoryBytes: 200 + second / 50 }))).toEqual(["memory false", "disk true"]);
  expect(levels((second) => ({ diskBytes: ((second % 128) + second / 10) * 2 ** 18 }))).toEqual([
    "memory true",
    "disk false",
  ]);
  const segmentLater = (second) => ({ diskBytes: ((second % 128) + (second > 1800 ? 128 : 0)) * 2 ** 18 });
  expect(levels(segmentLater)).toEqual(["memory true", "disk true"]);
  expect(levels((second) => ({ pid: Math.floor(second / 600) }))).toEqual([]);
});

test("the shortest run that judges memory finds the planted leak, in a member of 400 MiB", () => {
  const samples = Array.from({ length: LEVEL_RUN_MIN_MS / 1000 + 1 }, (_, second) => ({
    atMs: second * 1000,
    usage: { a: { pid: 1, memoryBytes: 400 * 2 ** 20 + second * LEAK_BYTES_PER_SECOND } },
  }));
  expect(trendsOf("a", samples)).toMatchObject([{ what: "memory", level: false }]);
});

test("what a finding quotes stays text in the timeline", () => {
  const { journal } = scene();
  journal.report("writes", '"><script>alert(1)</script>');
  expect(pageOf(journal)).not.toContain("<script");
  expect(pageOf(journal)).toContain("&#60;script&#62;alert(1)");
});
