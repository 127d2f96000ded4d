// Seeded requests over few keys and sessions, so that they collide. Each server has ids and indexes of its own,
// so a request is a function of the side that it is sent to.
const KEYS = ["a", "a/", "a/1", "a/2", "a/b/1", "ab", "b", "é <&>", "c?%+"];
const PREFIXES = ["", "a", "a/", "a/b", "z"];
const VALUES = ["", "x", "y", "\0é"];
const FLAGS = ["0", "0", "7", "3304740253564472344", "18446744073709551615"];
const VERBS = [
  ...["set", "cas", "lock", "lock", "unlock", "delete", "delete-cas", "delete-tree"],
  ...["get", "get-tree", "check-index", "check-session", "check-not-exists"],
];
const UNKNOWN = "00000000-0000-0000-0000-000000000001";

/** Mistakes and oddities, which both must answer with one status. */
export const ODD = [
  ...["kv/", "kv", "kv//a", "kv/a?stale&consistent", "kv/a?index=x", "kv/a?wait=5", "kv/a?dc=z", "kv/a?ns=z"]
    .concat([
      "kv/a?max_stale=x",
      "kv/a?max_stale=1s",
      "kv/a?dc=dc1",
      "kv/a?index=999999999&wait=10ms",
      "nothing",
    ])
    .concat(["session/info/", "session/node/", "session/node/z", "session/create", "txn"])
    .map((path) => ["GET", path]),
  ...[
    "kv/",
    "kv/a?cas=1&acquire=x",
    "kv/a?acquire=",
    "kv/a?release=",
    "session/renew/",
    "session/destroy/",
  ].map((path) => ["PUT", path]),
  ...["kv/", "kv/a?cas=1&recurse", "operator/raft/peer", "operator/raft/peer?id=x"].map((path) => [
    "DELETE",
    path,
  ]),
  ...["POST", "OPTIONS", "HEAD"].map((method) => [method, "kv/a"]),
  ...[524_288, 524_289, 3_000_000].map((length) => ["PUT", "kv/large", "x".repeat(length)]),
  ["DELETE", "kv/large"],
  ...["{", { TTL: "5s" }, { TTL: "25h" }, { TTL: "x" }, { TTL: 10 }, { LockDelay: "x" }, { Behavior: "x" }]
    .concat([{ Checks: ["x"] }, { ServiceChecks: [{ ID: "x" }] }, { Node: "z" }, { Node: "" }])
    .map((body) => ["PUT", "session/create", body]),
  ...["", "{}", [], [{}], [{ KV: { Verb: "x", Key: "a" } }], [{ KV: { Verb: "set" } }]]
    .concat([
      [{ KV: { Verb: "set", Key: "a", Value: "!" } }],
      Array(129).fill({ KV: { Verb: "get", Key: "a" } }),
    ])
    .map((body) => ["PUT", "txn", body]),
];

export function randomRequest(dice, sessionCount) {
  const pick = (list) => dice.pick(list);
  const escaped = (key) => key.split("/").map(encodeURIComponent).join("/");
  const session = () => {
    const number = dice.integer(Math.max(0, sessionCount - 3), sessionCount);
    return (side) => side.sessions[number] ?? UNKNOWN;
  };
  const index = (key) => {
    const kind = pick(["right", "right", "zero", "wrong"]);
    return (side) => ({ right: side.indexes.get(key) ?? 0, zero: 0, wrong: 999_999_999 })[kind];
  };
  const step = (verb) => {
    // Consul 1.7 cannot get the whole tree in a transaction.
    const key = verb.endsWith("-tree") ? pick(PREFIXES.slice(verb === "get-tree" ? 1 : 0)) : pick(KEYS);
    const [holder, at, value, flags] = [session(), index(key), pick(VALUES), pick(FLAGS)];
    const fields = (side) => ({
      Verb: verb,
      Key: key,
      Value: btoa(value),
      Index: at(side),
      Session: holder(side),
    });
    return (side) => `{"KV":{"Flags":${flags},${JSON.stringify(fields(side)).slice(1)}}`;
  };

  const [key, prefix, value, flags] = [pick(KEYS), pick(PREFIXES), pick(VALUES), pick(FLAGS)];
  const [path, holder, at] = [`kv/${escaped(key)}`, session(), index(key)];
  const mode = pick(["", "&stale", "&consistent", "&pretty"]);
  const separator = pick(["", "/", "b/"]);
  const verbs = Array.from({ length: dice.integer(1, 3) }, () => pick(VERBS));
  // Consul 1.7 can panic after a transaction that both writes and deletes a tree.
  const steps = (verbs.includes("delete-tree") ? ["delete-tree"] : verbs).map(step);
  // No time runs out during a test: a lock delay is nothing or a minute.
  const options = {
    [pick(["Name", "name"])]: pick(["", "<é>"]),
    TTL: pick([undefined, "", "0s", "1h", "90m0.5s"]),
    LockDelay: pick([0, "0s", 0, "0", 0, 0, 60, "90s", 6e10]),
    Behavior: pick([undefined, "release", "delete"]),
    [pick(["Checks", "NodeChecks"])]: pick([undefined, [], ["serfHealth"]]),
  };
  const txn = (side) => ["PUT", "txn", `[${steps.map((each) => each(side))}]`];
  const acquire = (side) => ["PUT", `${path}?acquire=${holder(side)}&flags=${flags}`, value];
  return pick([
    ...[txn, txn, txn, txn, txn, acquire, acquire, acquire],
    () => ["PUT", `${path}?flags=${flags}`, value],
    (side) => ["PUT", `${path}?cas=${at(side)}`, value],
    (side) => ["PUT", `${path}?release=${holder(side)}`, value],
    (side) => ["DELETE", `${path}?cas=${at(side)}`],
    () => ["DELETE", mode ? path : `kv/${prefix}?recurse`],
    () => ["GET", `${path}?${value ? "raw" : ""}${mode}`],
    () => ["GET", `kv/${prefix}?recurse${mode}`],
    () => ["GET", `kv/${prefix}?keys&separator=${separator}${mode}`],
    () => ["PUT", "session/create", options],
    (side) => ["PUT", `session/${value ? "renew" : "destroy"}/${holder(side)}`],
    (side) => ["PUT", `session/destroy/${holder(side)}`],
    (side) => ["GET", value ? `session/info/${holder(side)}` : `session/${mode ? "list" : "node/a"}`],
  ]);
}
