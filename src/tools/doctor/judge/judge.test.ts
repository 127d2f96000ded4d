import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { judge } from "./index.js";

const at = (index, revision, indexMax = index) => ({ indexMin: index, indexMax, revision: BigInt(revision) });
const stands = (...position) => ({ early: at(...position), late: at(...position) });
const INTEGRITY = {
  quarantined: false,
  copy: false,
  repairs: 0,
  digest: null,
  scrub: null,
  evidence: null,
  alarms: [],
};
const integrity = (fields) => ({ integrity: { ...INTEGRITY, ...fields } });
const LEADERLESS = { leader: null, read: { denied: false, reason: "it knows no leader" } };
const DOWN = { down: true };

/** Three healthy members, but for the changes. Member "a" has the id "A". */
function factsOf({ a = {}, b = {}, c = {}, comparison, queue, queues, ...rest } = {}) {
  const members = Object.entries({ a, b, c }).flatMap(([name, changes]) => {
    if (changes === null) return [];
    const { role = "voter", down, healthyByLeader, ...own } = changes;
    const seen = {
      ...{
        endpoint: `http://${name}`,
        version: "1.0.0",
        leader: "A",
        term: 2n,
        read: "served",
        ...stands(100, 50),
      },
      ...{ dataBytes: 10, quotaBytes: 100, alarms: [], problems: [], warnings: [], ...own },
    };
    return {
      id: name.toUpperCase(),
      name,
      role,
      healthyByLeader,
      ...(down ? { unreachable: "refused" } : { seen }),
    };
  });
  const { candidates = [], leaseless = [] } = queue ?? {};
  const counts = { candidateCount: candidates.length, leaselessCount: leaseless.length };
  return {
    ...{ engine: "etcd", cluster: "c1", members, badEndpoints: [], ...rest },
    comparison: { revision: 50n, skipped: new Map(), ...comparison },
    queues: {
      list: queue ? [{ name: "jobs", candidates, leaseless, ...counts }] : [],
      omitted: 0,
      ...queues,
    },
  };
}

const held = { createRevision: 2n, modRevision: 3n, version: 1n, lease: 0n, valueBytes: 5 };
const differing = (split, basis = "present", helds = split.map(() => held), key = "k") => {
  const keys = [{ key, variants: split.map((members, n) => ({ members, held: helds[n] })) }];
  return { comparison: { differences: { basis, revision: 50n, count: 1, keys, splits: [split] } } };
};
const key = (suffix, createRevision, more) => ({ key: `jobs/${suffix}`, createRevision, lease: 0n, ...more });
const ours = key("7a", 9n, { lease: 0x7an, id: "web-1" });
const theirs = key("7b", 10n, { lease: 0x7bn });

// Each finding is "severity code members".
const CASES = [
  ["a healthy cluster", {}, []],
  ["one key on the leader", differing([["A"], ["B", "C"]]), ["problem keys-differ a"]],
  ["three values", differing([["A"], ["B"], ["C"]]), ["problem keys-differ a,b,c"]],
  [
    "a learner makes no majority",
    { ...differing([["A"], ["B", "C"]]), c: { role: "learner" } },
    ["problem keys-differ a,b,c", "note no-tolerance "],
  ],
  ["an old version of a key", differing([["A", "B"], ["C"]], "history"), ["problem history-differs c"]],
  [
    "incident B",
    { a: stands(4484, 1398), b: stands(4484, 2995), c: stands(4484, 2995) },
    ["problem revisions-differ a"],
  ],
  [
    "incident B under load",
    {
      a: { early: at(100, 10, 104), late: at(120, 30, 125) },
      b: { early: at(101, 52, 105), late: at(126, 77, 130) },
      c: { early: at(99, 51, 103), late: at(124, 75, 129) },
    },
    ["problem revisions-differ a"],
  ],
  ["a doubled apply", { c: stands(100, 51) }, ["problem revisions-differ c"]],
  ["a revision read just after an index", { b: { late: at(100, 53, 103) } }, []],
  ["lag is not divergence", { c: stands(60, 20) }, ["problem lagging c"]],
  [
    "a member that was not compared",
    { comparison: { skipped: new Map([["B", "why"]]) } },
    ["unknown not-compared b"],
  ],
  ["two leaders", { c: { leader: "C" } }, ["problem leader-disputed a,b,c"]],
  ["a learner that leads", { a: { role: "learner" } }, ["problem learner-leads a", "note no-tolerance "]],
  ["mixed versions", { b: { version: "1.1.0" } }, ["problem mixed-versions "]],
  ["a member down", { c: DOWN }, ["problem tolerance-lost c", "unknown unreachable c"]],
  [
    "a member that only the leader reaches",
    { c: { ...DOWN, healthyByLeader: true } },
    ["unknown unreachable c"],
  ],
  [
    "two out of reach",
    { b: DOWN, c: DOWN },
    ["unknown tolerance-unknown b,c", "unknown unreachable b", "unknown unreachable c"],
  ],
  [
    "no quorum",
    { a: LEADERLESS, b: DOWN, c: DOWN },
    ["problem no-quorum a,b,c", "problem not-serving a", "unknown unreachable b", "unknown unreachable c"],
  ],
  ["no permission", { b: { read: { denied: true, reason: "denied" } } }, ["unknown denied b"]],
  ["a warning", { b: { warnings: ["slow"] } }, ["note warning b"]],
  ["an alarm", { a: { alarms: [{ member: "B", type: "CORRUPT" }] } }, ["problem alarm b"]],
  [
    "quotas",
    { a: { dataBytes: 79 }, b: { dataBytes: 80 }, c: { dataBytes: 100 } },
    ["problem quota-nearly-full b", "problem quota-full c"],
  ],
  [
    "no quota, and an unknown one",
    { a: { quotaBytes: -1 }, b: { quotaBytes: undefined } },
    ["unknown quota-unknown b"],
  ],
  [
    "an endpoint that wants a login",
    { badEndpoints: [{ endpoint: "x", foreign: false, reason: "etcdserver: user name is empty" }] },
    ["unknown denied "],
  ],
  [
    "a member that runs twice",
    { badEndpoints: [{ endpoint: "x", foreign: true, reason: "", name: "a", otherEndpoint: "y" }] },
    ["problem member-runs-twice a"],
  ],
  [
    "a session with no TTL",
    { a: { untimedSessions: { sessions: [{ id: "1", name: "job", node: "a", keys: ["k"] }] } } },
    ["note session-without-ttl "],
  ],
  [
    "a dead endpoint",
    { badEndpoints: [{ endpoint: "x", foreign: false, reason: "" }] },
    ["unknown bad-endpoint "],
  ],
  [
    "another cluster",
    { badEndpoints: [{ endpoint: "x", foreign: true, reason: "" }] },
    ["problem foreign-endpoint "],
  ],
  [
    "quarantine",
    { b: { ...integrity({ quarantined: true }), problems: ["it differs"] } },
    ["problem quarantined b"],
  ],
  [
    "Tenure's alarms",
    {
      a: integrity({
        alarms: [
          { member: "B", kind: "no-majority" },
          { member: "C", kind: "repeated-repair" },
        ],
      }),
    },
    ["problem no-majority b", "problem repeated-repair c"],
  ],
  [
    "Tenure's notes",
    { a: integrity({ scrub: { result: "could-not-compare", index: 4, ageMs: 5 }, copy: true, repairs: 1 }) },
    ["note could-not-compare a", "note copy a", "note diverged-before a"],
  ],
  [
    "a lone member has nobody to compare with",
    { a: integrity({ digest: { result: "could-not-compare", index: 4, ageMs: 5 } }), b: null, c: null },
    ["note no-tolerance "],
  ],
  [
    "Tenure's disks",
    {
      a: { disk: { result: "damaged", alarm: null } },
      b: { disk: { result: "sound", alarm: "repeated-repair" } },
      c: { disk: { result: "could-not-check", ageMs: 5, alarm: null } },
    },
    ["problem disk-damaged a", "problem disk-damaged b", "unknown disk-unchecked c"],
  ],
  ["a queue", { queue: { candidates: [ours, theirs] } }, []],
  [
    "a candidate with no lease",
    { queue: { candidates: [ours], leaseless: [key("1f", 3n)] } },
    ["problem key-without-lease "],
  ],
  [
    "the same, alone",
    { queue: { leaseless: [key("694d7a", 3n, { empty: true })] } },
    ["problem key-without-lease "],
  ],
  [
    "data that blocks etcdctl",
    { queue: { candidates: [theirs], leaseless: [key("next", 3n)] } },
    ["problem key-without-lease "],
  ],
  [
    "data that blocks nobody",
    { queue: { candidates: [ours], leaseless: [key("next", 3n)] } },
    ["note key-without-lease "],
  ],
  [
    "a key that outlived its lease",
    { queue: { candidates: [{ ...ours, orphaned: true }] } },
    ["problem lease-gone "],
  ],
  [
    "elections not read",
    { queues: { failure: "why", omitted: 2 } },
    ["unknown elections-unread ", "note elections-omitted "],
  ],
];

test.each(CASES)("%s", (_, changes, expected) => {
  const { findings, verdict } = judge(factsOf(changes));
  expect(findings.map(({ severity, code, members }) => `${severity} ${code} ${members}`)).toEqual(expected);
  const worst = expected[0]?.split(" ")[0];
  expect(verdict).toBe({ problem: "problems", unknown: "unknown" }[worst] ?? "healthy");
  for (const { message, next } of findings)
    expect(`${message} ${next}`).not.toMatch(/undefined|null|\[object/);
});

test("docs/doctor.md lists exactly the findings that are made to fire here", () => {
  const page = readFileSync(new URL("../../../../docs/doctor.md", import.meta.url), "utf8").split(
    "\n## Consul\n",
  )[0];
  const documented = [...page.matchAll(/^\| `([a-z-]+)` +\| (?:problem|unknown|note)/gm)].map(
    ([, code]) => code,
  );
  const fired = CASES.flatMap(([, , expected]) => expected.map((finding) => finding.split(" ")[1]));
  expect(new Set(documented)).toEqual(new Set(fired));
});

test("a member that was not reached or not compared is never healthy", () => {
  const changes = { c: { ...DOWN, healthyByLeader: true }, comparison: { skipped: new Map([["B", "why"]]) } };
  expect(judge(factsOf(changes)).members.map(({ verdict }) => verdict)).toEqual([
    "healthy",
    "unknown",
    "unknown",
  ]);
});

test.each([
  [[held, held], "one value on a and b; another value on c"],
  [[held, undefined], "present on a and b; missing on c"],
  [[held, { ...held, modRevision: 4n }], "written at revision 3 on a and b; written at revision 4 on c"],
])("a key's detail gives what differs", (helds, detail) => {
  const [{ keys }] = judge(factsOf(differing([["A", "B"], ["C"]], "present", helds, "k\xff"))).findings;
  expect(keys).toEqual([{ key: "k\\xff", keyBase64: "a/8=", detail }]);
});
