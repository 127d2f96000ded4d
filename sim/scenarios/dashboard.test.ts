import { expect, test } from "vitest";
import { VIEWER_TOKEN_TTL_MS } from "../../src/api/auth/authenticator.js";
import { Traffic } from "../../src/api/traffic/traffic.js";
import { dashboardRoutes } from "../../src/api/ui/routes.js";
import { SAMPLE_PERIOD_MS } from "../../src/api/ui/traffic.js";
import { ANSWER_KEPT_MS } from "../../src/member/peers/status-poll.js";
import { viewPath } from "../../src/protocol/dashboard.js";
import { Auth } from "../../src/protocol/generated/auth_pb.js";
import { KV } from "../../src/protocol/generated/etcd_pb.js";
import { simulate } from "../script.js";
import { BAD_TOKEN, callsIn, key, passwordOf, ROOT } from "./auth.fixture.js";
import { flip } from "./divergence.fixture.js";
import { every, hold } from "./scenario.fixture.js";

const VIEWS = ["overview", "elections", "timeline", "keys", "key", "nodes"];

/** Returns a way to call one member's routes. */
function dashboardAt(world, { member, run }, traffic = new Traffic(), warnings = []) {
  const routes = dashboardRoutes(member, run.authenticator, {
    requests: () => traffic.totals(),
    transportWarnings: () => warnings,
  });
  return async (view = "overview", query = {}, metadata = {}) => {
    const { status, body } = await world.settle(routes.get(viewPath(view)).answer(query, metadata));
    return { status, ...JSON.parse(body) };
  };
}

const rowOf = ({ members }, machine) => members.find(({ name }) => name === machine.name);
const passwordFor = (user, password = passwordOf(user)) => ({
  authorization: `Password ${btoa(user)}:${btoa(password)}`,
});

test("a follower shows the whole cluster, as it loses one member and then its quorum", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [viewer, other] = world.others(leader);
    const look = dashboardAt(world, viewer);
    await world.put("k", "v");
    await world.advance(500);
    let view = await look();
    expect(view).toMatchObject({ leader: leader.name, tolerance: 1, staleness: null });
    expect(view.verdict).toMatchObject({ severity: "good", headline: "Healthy", findings: [] });
    expect(view.members).toMatchObject(Array(3).fill({ health: "healthy", lag: 0, digest: "agreed" }));

    leader.crash();
    await world.advance(ANSWER_KEPT_MS);
    view = await look();
    expect(view.verdict).toMatchObject({ severity: "warning", headline: `Serving without ${leader.name}` });
    // The new leader has never heard how far its log goes.
    expect([view.tolerance, rowOf(view, leader)]).toMatchObject([
      0,
      { health: "silent", lag: null, digest: null },
    ]);

    other.crash();
    await world.advance(ANSWER_KEPT_MS + 1000);
    view = await look();
    expect(view).toMatchObject({ leader: null, tolerance: null, staleness: "has no leader" });
    expect(view.verdict).toMatchObject({ severity: "critical", headline: "No quorum" });
    expect(view.verdict.findings[0].members).toEqual([leader.name, other.name].sort());
    expect((await look("keys")).rows).toMatchObject([{ key: "k", value: "v" }]);
  }));

test("voters that answer but elect nobody are told from a lost quorum", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    hold(world, ({ kind }) => kind === "voteReply");
    leader.crash();
    await world.advance(ANSWER_KEPT_MS);
    const { verdict } = await dashboardAt(world, world.others(leader)[0])();
    expect(verdict).toMatchObject({
      headline: "No leader",
      detail: expect.stringContaining("2 of 3 voters answer"),
    });
  }));

// Otherwise an open dashboard would keep the autopilot from replacing it.
test("a member whose disk hangs says so to a viewer, and that is no sign of life to its leader", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [sick] = world.others(leader);
    const look = dashboardAt(world, leader);
    sick.disk.hang();
    await world.put("k", "v");
    const stop = every(world, 500, () => void leader.member.statusPoll.call());
    await world.advance(6000);
    stop();
    const view = await look();
    expect(view.verdict.findings).toContainEqual({
      severity: "critical",
      members: [sick.name],
      text: expect.stringContaining("disk has hung"),
    });
    expect(rowOf(view, sick).silentMs).toBeGreaterThan(2000);
    expect((await dashboardAt(world, sick)()).staleness).toBe("cannot write to its disk");
    sick.disk.resume();
  }));

test("a member that its leader does not count as caught up says that it may be behind", () =>
  simulate({}, async (world) => {
    const leader = await world.leader();
    const [slow] = world.others(leader);
    hold(world, ({ from, kind }) => from === slow && kind === "appendAck");
    await world.put("k", "v");
    await world.advance(2000);
    expect((await dashboardAt(world, slow)()).staleness).toBe("is behind the leader");
  }));

test("a quarantined member shows the cluster but nothing of its store", () =>
  simulate({ settings: { scrubIntervalMs: 1000 } }, async (world) => {
    const [wrong, right] = world.others(await world.leader());
    await world.put("k", "v");
    await world.converge();
    hold(world, ({ kind }) => kind === "snapshotChunk");
    flip(world, wrong, "k");
    await world.until(() => wrong.member.withdrawn);
    await world.advance(500);
    const look = dashboardAt(world, wrong);
    expect(await look()).toMatchObject({ staleness: "is quarantined", tolerance: 0 });
    for (const view of VIEWS.slice(1)) expect(await look(view, { key: "k" })).toMatchObject({ status: 503 });
    const row = rowOf(await dashboardAt(world, right)(), wrong);
    expect(row).toMatchObject({ health: "quarantined", scrub: "differed", alarms: ["quarantined"] });
  }));

test("a store that fills is a warning, and once full is critical", () =>
  simulate({ members: 1, settings: { quotaBytes: 20_000 } }, async (world) => {
    const look = dashboardAt(world, world.machines[0]);
    await world.put("k", "x".repeat(17_000));
    expect((await look()).verdict).toMatchObject({
      severity: "warning",
      findings: [{ text: expect.stringContaining("% of the quota") }],
    });
    await world.put("more", "x".repeat(3000));
    expect((await look()).verdict).toMatchObject({ severity: "critical", headline: "The store is full" });
  }));

test("a warning that only another member's server knows is shown here too", () =>
  simulate({ settings: { quotaNotice: "the quota was lowered" } }, async (world) => {
    const [viewer, other] = world.others(await world.leader());
    dashboardAt(world, other, new Traffic(), ["its certificate expires"]);
    await world.converge();
    expect((await dashboardAt(world, viewer)()).verdict).toMatchObject({
      headline: "Serving, with warnings",
      findings: expect.arrayContaining([
        { severity: "warning", members: [other.name], text: "its certificate expires" },
        { severity: "warning", members: [viewer.name, other.name].sort(), text: "the quota was lowered" },
      ]),
    });
  }));

test("a viewer's token follows its user's roles at once, and ends with the user or after its time", () =>
  simulate({ members: 1 }, async (world) => {
    const { enable, ok } = callsIn(world);
    await world.put("ann/k", "v");
    await enable("ann");
    const look = dashboardAt(world, world.machines[0]);
    const logIn = async (user) => ({ token: (await look("login", {}, passwordFor(user))).token });
    const [ann, root] = [await logIn("ann"), await logIn("root")];
    expect((await look("keys", {}, ann)).rows).toHaveLength(1);
    await ok(Auth.method.userRevokeRole, { name: "ann", role: "ann" }, ROOT);
    expect(await look("keys", {}, ann)).toMatchObject({ status: 200, rows: [] });
    await ok(Auth.method.userDelete, { name: "ann" }, ROOT);
    expect(await look("overview", {}, ann)).toMatchObject({ status: 401 });
    await ok(Auth.method.userAdd, { name: "ann", password: passwordOf("ann") }, ROOT);
    expect(await look("overview", {}, ann)).toMatchObject({ status: 401 });

    const { authenticator } = world.machines[0].run;
    const nowMs = authenticator.wallMs();
    authenticator.wallMs = () => nowMs + VIEWER_TOKEN_TTL_MS - 60_000;
    expect(await look("overview", {}, root)).toMatchObject({ status: 200 });
    authenticator.wallMs = () => nowMs + VIEWER_TOKEN_TTL_MS;
    expect(await look("overview", {}, root)).toMatchObject({ status: 401 });
  }));

test("a viewer's token shows what its user may read, opens nothing else, and ends with the password", () =>
  simulate({ members: 1 }, async (world) => {
    const [machine] = world.machines;
    const { enable, call, ok } = callsIn(world);
    const lease = await world.grant(600);
    for (const name of ["ann/job", "bob/job"])
      await world.put(`${name}/${lease.toString(16)}`, "v", { lease });
    await enable("ann");
    const look = dashboardAt(world, machine);
    for (const view of VIEWS) expect(await look(view)).toMatchObject({ status: 401 });
    for (const wrong of [{}, passwordFor("ann", "guess"), passwordFor("nobody")])
      expect(await look("login", {}, wrong)).toMatchObject({ status: 401 });

    const ann = { token: (await look("login", {}, passwordFor("ann"))).token };
    expect(await look("overview", {}, ann)).toMatchObject({ user: "ann" });
    expect((await look("keys", {}, ann)).rows).toEqual([{ folder: "ann/" }]);
    expect((await look("elections", {}, ann)).elections).toMatchObject([{ name: "ann/job" }]);
    expect((await look("timeline", { only: "tenure" }, ann)).entries).toMatchObject([{ name: "ann/job" }]);
    expect(await look("key", { key: `bob/job/${lease.toString(16)}` }, ann)).toMatchObject({ status: 404 });
    expect(await call(KV.method.put, key("ann/k"), ann)).toBe(BAD_TOKEN);
    await ok(Auth.method.userChangePassword, { name: "ann", password: "another" }, ROOT);
    expect(await look("keys", {}, ann)).toMatchObject({ status: 401 });
  }));

test("rate and latency are of each period by itself", () =>
  simulate({ members: 1 }, async (world) => {
    const traffic = new Traffic();
    const look = dashboardAt(world, world.machines[0], traffic);
    const meter = traffic.meter("grpc", "write");
    for (let count = 0; count < 100; count++) meter.record("ok", count < 98 ? 4 : 80);
    for (let count = 0; count < 20; count++) meter.record("refused", 0);
    await world.advance(2.5 * SAMPLE_PERIOD_MS);
    expect((await look()).traffic).toMatchObject([
      {
        perSecond: expect.closeTo(60, 0),
        refusedPerSecond: expect.closeTo(10, 0),
        medianMs: 3.78,
        p99Ms: 75,
      },
      { perSecond: 0, medianMs: null },
    ]);
  }));
