import { expect, test, vi } from "vitest";
import { Layout } from "../../protocol/generated/timeline_pb.js";
import { Access } from "../../state/auth/access.js";
import { change, sessionId, transaction } from "../../state/consul/consul.fixture.js";
import { grant, operation, put, remove, span } from "../../state/state.fixture.js";
import { State } from "../../state/state.js";
import { encoded } from "../../state/text.js";
import { spanOf } from "../../state/timeline/tenure.js";
import { electionsReport } from "./elections.js";
import { HIDDEN_MAX, historyReport } from "./history.js";
import { historyRoute } from "./history-route.js";

const join = (name, lease, value = "") =>
  put(`${encoded(name)}/${lease.toString(16)}`, encoded(value), { lease });
const reader = (start, end) => new Access("ann", [], [{ permType: 0, ...span(start, end) }]);

function memberWith(...operations) {
  const state = new State();
  for (const [index, each] of [grant(1n), grant(2n), grant(-26n), ...operations].entries())
    state.apply(index + 1, each);
  const times = {
    leaseRemainingMs: (id) => (state.lease(id) ? 1234.4 : undefined),
    consul: { remainingMs: () => 7 },
  };
  return { name: "m", state, leaderless: true, clock: { wallMs: () => 99 }, ...times };
}

const busy = () =>
  memberWith(
    ...[join("b", 2n), join("b", -26n), join("b", 1n), join("a", 1n), join("b/é", 1n), join("c", 1n)],
    operation("event", { id: "1", kind: "leader" }),
    change("createSession", { id: sessionId(1), lifetimeMs: 20_000 }),
    transaction({ verb: "LOCK", key: "b/.lock", session: sessionId(1) }),
    ...[remove("c/1"), join("b", 2n, "proclaimed")],
  );

test("elections come in pages by name, with their queues in order", () => {
  const member = busy();
  const first = electionsReport(member, undefined, { prefix: "b", limit: 1, waiters: 1 });
  expect(first).toMatchObject({
    total: 4,
    elections: [
      {
        name: "b",
        api: "etcd",
        holder: { id: "b/2", value: "proclaimed" },
        waiting: 2,
        queue: [{ lease: "-1a", ttlMs: 10_000, remainingMs: 1234 }],
      },
      { name: "b", api: "consul", holder: { id: sessionId(1), ttlMs: 20_000, remainingMs: 7 }, waiting: 0 },
    ],
  });
  expect(electionsReport(member, undefined, { prefix: "b", from: first.next })).toMatchObject({
    elections: [{ name: "b/é" }],
    next: null,
  });
});

test("the pages of the timeline add up to the whole", () => {
  const member = busy();
  const { entries } = historyReport(member, undefined);
  expect(entries.map(({ name, kind }) => name ?? kind)).toEqual(["c", "b", "leader", "b/é", "a", "b"]);
  const paged = [];
  for (let before = Infinity; before !== null; ) {
    const page = historyReport(member, undefined, { before, limit: 1 });
    paged.push(...page.entries);
    before = page.next;
  }
  expect(paged).toEqual(entries);
  expect(historyReport(member, undefined, { only: "event" }).entries).toEqual([entries[2]]);
  expect(historyReport(member, undefined, { name: "b" }).entries).toEqual([entries[1], entries[5]]);
});

test("a user sees only the names whose keys it may read", async () => {
  const [member, ann] = [busy(), reader("a/", "a0")];
  expect(historyReport(member, ann).entries).toMatchObject([{ kind: "leader" }, { name: "a" }]);
  expect(electionsReport(member, ann, { limit: 1 })).toMatchObject({
    elections: [{ name: "a" }],
    total: null,
    next: null,
  });
  expect(historyReport(member, reader("b/.lock"), { name: "b" }).entries).toMatchObject([{ api: "consul" }]);
  const [, { answer }] = historyRoute(member);
  expect(await answer({ name: "b" }, {}, ann)).toMatchObject({
    status: 403,
    body: expect.stringContaining("needs read"),
  });
  expect(JSON.parse((await answer({ name: "a" }, {}, ann)).body)).toMatchObject({
    current: false,
    entries: [{ name: "a" }],
  });
});

test("names that a user may not read cost its reports little", () => {
  const [member, ann] = [memberWith(join("a", 1n), join("z", 1n)), reader("z/", "z0")];
  for (let token = 0; token < HIDDEN_MAX + 5; token++)
    member.state.timeline.begin(
      { name: `job/${token}`, layout: Layout.QUEUE },
      { owner: "1", value: "", token },
    );
  const may = vi.spyOn(ann, "may");
  expect(electionsReport(member, ann).elections).toMatchObject([{ name: "z" }]);
  expect(may.mock.calls.length).toBeLessThan(10);
  may.mockRestore();
  const { entries, next } = historyReport(member, ann);
  expect(entries).toEqual([]);
  expect(historyReport(member, ann, { before: next })).toMatchObject({
    entries: [{ name: "z" }],
    next: null,
  });
});

test("leaping over hidden names misses no readable one", () => {
  const names = ["a", "a-", "a.", "a/", "a/.lock", "a/b", "a0", "aa", "ab", "b", "b/a"];
  const member = memberWith();
  const { timeline } = member.state;
  for (const name of names)
    for (const layout of [Layout.QUEUE, Layout.LOCK_KEY, Layout.PLAIN_KEY])
      timeline.begin({ name, layout }, { owner: "1", value: "", token: timeline.sequence });
  const bounds = names.flatMap((name) => [name, `${name}/`, `${name}/.lock`, `${name}0`]);
  for (const start of bounds) {
    for (const end of [undefined, ...bounds.filter((each) => each > start)]) {
      const user = reader(start, end);
      const wanted = [...timeline.heldFrom("")].filter((each) => user.may("read", spanOf(each)));
      expect(electionsReport(member, user).elections.map(({ holder }) => Number(holder.token))).toEqual(
        wanted.map(({ token }) => token),
      );
    }
  }
});

test.each([
  { name: 1 },
  { name: "n".repeat(1025) },
  { only: "x" },
  { limit: 0 },
  { before: "1" },
  { limit: 1.5 },
])("the route refuses bad request %#", async (body) =>
  expect(await historyRoute(memberWith())[1].answer(body)).toMatchObject({ status: 400 }),
);

test("a withdrawn member shows nothing", async () => {
  expect(await historyRoute({ ...busy(), withdrawn: true })[1].answer({})).toMatchObject({ status: 503 });
});

test("the library's id is shown wherever its value was cut", () => {
  for (let padding = 0; padding < 12; padding++) {
    const value = "x".repeat(padding) + '"é\x1b'.repeat(99);
    const [shown] = historyReport(
      memberWith(join("a", 1n, JSON.stringify({ id: 'w"1', value }))),
      undefined,
    ).entries;
    expect(shown.id).toBe('w"1');
    expect(shown.value).toBe(`${value.slice(0, shown.value.length - 1)}…`);
  }
});
