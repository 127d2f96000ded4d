import { expect, test } from "vitest";
import { CREATE_AGAIN } from "../../../protocol/watch.js";
import { connected, scriptedWorld } from "../../client.fixture.js";

const creations = (member) =>
  member.of("Watch").filter(({ request }) => request.requestUnion.case === "createRequest");
const startOf = ({ request }) => request.requestUnion.value.startRevision;

/** Sends puts of `[key, revision, value]` to the latest watch. */
function emit(member, puts, fragment = false) {
  const { request, reply } = creations(member).at(-1);
  const events = puts.map(([key, modRevision, value]) => ({
    kv: { key: Buffer.from(key), modRevision, value },
  }));
  reply({ watchId: request.requestUnion.value.watchId, events, fragment });
}

function follow(client, options) {
  const seen = [];
  void (async () => {
    for await (const { key, revision } of client.kv.watch("", { prefix: true, ...options }))
      seen.push(`${key}@${revision}`);
  })();
  return seen;
}

test.each([
  ["3.4.23", [4n, 4n]],
  ["3.5.12", [4n, 4n]],
  ["3.4.31", [4n, 10n]],
  ["3.5.13", [4n, 10n]],
  ["3.5.16", [5n, 11n]],
  ["3.6.0-rc.1", [5n, 11n]],
])(
  "on etcd %s a watch starts, and resumes after an answer to a progress request, at %s",
  async (version, starts) => {
    const { time, member, connect } = scriptedWorld();
    member.version = version;
    follow(await connect(), { fromRevision: 5n });
    await time.advance(3000);
    creations(member)[0].reply(new Error("the stream broke"));
    await time.advance(100);
    expect(creations(member).map(startOf)).toEqual(starts);
  },
);

test("a revision that is cut off between fragments is delivered once, and exactly above 2^53", async () => {
  const { time, member, client } = await connected();
  const [first, second] = [2n ** 53n + 1n, 2n ** 53n + 2n];
  const seen = follow(client, { fromRevision: first });
  await time.advance(10);
  emit(
    member,
    [
      ["a", first],
      ["b", second],
    ],
    true,
  );
  await time.advance(10);
  creations(member)[0].reply(new Error("the stream broke"));
  await time.advance(100);
  expect(startOf(creations(member).at(-1))).toBe(first);
  emit(
    member,
    [
      ["a", first],
      ["b", second],
    ],
    true,
  );
  emit(member, [["c", second]]);
  await time.advance(10);
  expect(seen).toEqual([`a@${first}`, `b@${second}`, `c@${second}`]);
});

test("a watch on a silent member moves to another", async () => {
  const { time, members, client } = await connected(2);
  follow(client);
  await time.advance(10);
  members[0].silent = true;
  await time.until(() => creations(members[1]).length === 1, 4500);
});

test("a watch with nowhere to go says so once per outage", async () => {
  const { time, member, client } = await connected();
  const reports = [];
  follow(client, { onStale: (error) => reports.push(error.name) });
  for (const outages of [0, 1]) {
    member.silent = false;
    await time.advance(30_000);
    expect(reports).toHaveLength(outages);
    member.silent = true;
    await time.until(() => reports.length > outages, 8000);
    await time.advance(30_000);
  }
  expect(reports).toEqual(["UnavailableError", "UnavailableError"]);
});

test("a watch whose consumer stalls is cancelled on the server, and resumed when it catches up", async () => {
  const { time, member, client } = await connected();
  const watch = client.kv.watch("a", { fromRevision: 11n });
  const first = watch.next();
  await time.advance(10);
  for (let revision = 11n; revision < 31n; revision++)
    emit(member, [["a", revision, new Uint8Array(2 ** 20)]]);
  await time.settle(first);
  await time.advance(10);
  expect(member.of("Watch").at(-1).request.requestUnion.case).toBe("cancelRequest");

  for (const revision of [12n, 13n, 14n, 15n]) expect((await watch.next()).value.revision).toBe(revision);
  expect(creations(member).map(startOf)).toEqual([10n, 15n]);
});

test("a watch that the server refuses fails with the reason", async () => {
  const { time, member, client } = await connected();
  member.answers.Watch = () => ({
    watchId: -1n,
    created: true,
    canceled: true,
    cancelReason: "too many watches",
  });
  await expect(time.settle(client.kv.watch("a").next())).rejects.toThrow("too many watches");
});

const refusal = (cancelReason) => ({ watchId: -1n, created: true, canceled: true, cancelReason });

test("a watch that is refused only for coming with too many others is created again", async () => {
  const { time, member, client } = await connected();
  const { Watch } = member.answers;
  member.answers.Watch = (request) =>
    creations(member).length === 1 ? refusal(`tenure: 10000 ${CREATE_AGAIN}`) : Watch(request);
  const seen = follow(client, { fromRevision: 5n });
  await time.advance(10);
  emit(member, [["a", 5n]]);
  await time.advance(10);
  expect([creations(member).length, seen]).toEqual([2, ["a@5"]]);
});

test("the refusal of a watch that was given up does not end the next", async () => {
  const { time, member, client } = await connected();
  member.answers.Watch = () => {};
  const stop = new AbortController();
  follow(client, { fromRevision: 5n, signal: stop.signal });
  await time.advance(10);
  const seen = follow(client, { fromRevision: 5n });
  await time.advance(10);
  stop.abort();
  creations(member)[0].reply(refusal("too many watches"));
  creations(member)[1].reply({
    watchId: creations(member)[1].request.requestUnion.value.watchId,
    created: true,
  });
  emit(member, [["a", 5n]]);
  await time.advance(10);
  expect(seen).toEqual(["a@5"]);
});
