import { expect, test } from "vitest";
import { memberPath } from "../../../src/protocol/admin.js";
import {
  joined,
  logged,
  ok,
  refused,
  respawn,
  rolesAt,
  settled,
  start,
  tenure,
} from "../../support/commands.js";
import { failureOf, freeUrl, leaderOf, prepared, started, statusOf } from "../../support/members.js";

const json = async (members, ...args) => JSON.parse(await ok(tenure(members, ...args, "--json")));
const REMOVED = expect.stringMatching(/has been removed from cluster .* --join CLIENT_URL$/);

test("the leader hands over before it is demoted or removed, and a removed member stays out", async () => {
  const members = await started(3);
  await settled(members);
  const first = await leaderOf(members);
  const demoted = await json(first, "member", "demote", first.name);
  expect(demoted.member).toMatchObject({ name: first.name, role: "non-voter" });
  expect(logged(first, "hands over, as it is to lose its vote")).not.toEqual([]);
  expect(await ok(tenure(first, "member", "promote", demoted.member.id))).toContain("is a voter.");

  const second = await leaderOf(members);
  const rest = members.filter((member) => member !== second);
  const removed = await json(second, "member", "remove", second.name);
  expect(removed.members.map(({ name }) => name)).toEqual(rest.map(({ name }) => name));
  expect(await failureOf(second)).toEqual({ code: 0, message: REMOVED });
  expect(logged(second, "hands over, as it is to lose its vote")).not.toEqual([]);
  expect(await json(members, "member", "list")).toEqual(removed.members);

  await Promise.all(rest.map((member) => member.kill()));
  expect(await failureOf(respawn(second))).toEqual({ code: 1, message: REMOVED });
});

test("with one of three down, no other is safe to stop or can lose its vote", async () => {
  const members = await started(3);
  await settled(members);
  const leader = await leaderOf(members);
  const [down, up] = members.filter((member) => member !== leader);
  expect(await ok(tenure(up, "status"))).toContain("3 of 3 voters healthy. It can take 1 failure.");
  await ok(tenure(up, "status", "--safe-to-stop", up.name));

  await down.kill();
  // Asked directly, as the command takes longer to start than the leader takes to miss a heartbeat.
  expect((await statusOf(leader)).survey.tolerance).toBe(0);
  const verdict = await tenure(members, "status", "--safe-to-stop", up.name, "--json");
  expect([verdict.code, JSON.parse(verdict.stdout)]).toEqual([
    3,
    { member: up.name, safeToStop: false, tolerance: 0 },
  ]);
  await ok(tenure(members, "status", "--safe-to-stop", down.name));
  const status = await json(up, "status");
  expect(status).toMatchObject({ leader: leader.name, tolerance: 0 });
  expect(status.members.find(({ name }) => name === down.name)).toMatchObject({
    healthy: false,
    problems: [expect.stringContaining("ECONNREFUSED")],
  });

  const reason = `of the 2 voters left, 2 must work, and only 1 do. Bring back or remove ${down.name} first`;
  expect(await refused(tenure(members, "member", "remove", up.name))).toContain(reason);
  expect(await refused(tenure(up, "member", "demote", leader.name))).toContain(reason);

  await ok(tenure(members, "member", "remove", down.name));
  // After a restart nobody is trying to tell it, so it has to find out by itself.
  await Promise.all([leader.kill(), up.kill()]);
  await Promise.all([start(leader), start(up)]);
  expect(await failureOf(respawn(down))).toEqual({ code: 1, message: REMOVED });
});

test("without a quorum, status and list still answer, and a change is refused", async () => {
  const members = await started(3);
  await settled(members);
  const leader = await leaderOf(members);
  await Promise.all(members.filter((member) => member !== leader).map((member) => member.kill()));

  const status = await tenure(members, "status");
  expect([status.code, status.stdout]).toEqual([1, expect.stringContaining("It needs 2 of its 3 voters.")]);
  expect(JSON.parse((await tenure(members, "status", "--json")).stdout).tolerance).toBe(null);
  await refused(tenure(members, "status", "--safe-to-stop", leader.name), 3);
  expect(await json(members, "member", "list")).toHaveLength(3);
  expect(await refused(tenure(members, "member", "remove", "a"))).toContain("a change needs a quorum");

  await leader.kill();
  expect(await refused(tenure(members, "status", "--safe-to-stop", "a"))).toContain("no member answered");
});

test("status says when another cluster answers at a member's client URL", async () => {
  const [a] = await started(1);
  const b = await joined("b", a, ["--non-voter"]);
  await b.kill();
  const other = await prepared("other", ["--listen-client-urls", b.url]);
  other.url = b.url;
  await start(other);
  const { cluster } = await statusOf(other);
  expect(await ok(tenure(a, "status"))).toContain(`${b.url}: other of cluster ${cluster} answers there`);
});

test("a place that was added keeps its role, and is known by its id until it is taken", async () => {
  const [a] = await started(1);
  const b = await prepared("b", ["--join", a.url]);
  const { member } = await json(a, "member", "add", "b", "--peer-urls", b.peerUrl, "--non-voter");
  expect(await refused(tenure(a, "member", "promote", member.id))).toContain(`${member.id} has not started`);
  await start(b);
  expect((await statusOf(b)).id).toBe(member.id);

  const text = await ok(tenure(a, "member", "add", "c", "--peer-urls", await freeUrl()));
  await ok(tenure(b, "member", "remove", /Added (\w+)/.exec(text)[1]));
  expect(await rolesAt(b)).toEqual({ a: "voter", b: "non-voter" });
});

test("bad input to the commands changes nothing", async () => {
  const [a] = await started(1);
  const url = await freeUrl();
  for (const [args, code, text] of [
    ["member remove nobody", 1, 'there is no member "nobody"; there are a'],
    ["member remove a", 1, "that is the only voter"],
    ["member demote a", 1, "that is the only voter"],
    ["member add b", 2, "--peer-urls"],
    ["member add b --peer-urls nowhere", 2, "is not a URL"],
    [`member add b=c --peer-urls ${url}`, 2, "is not a name"],
    [`member add a --peer-urls ${url}`, 1, "has the name a"],
    [`member add b --peer-urls ${url} --learner --non-voter`, 2, "cannot be used with"],
    [`member add b --peer-urls ${a.peerUrl}`, 1, "member a has the peer URL"],
    ["status --safe-to-stop nobody", 2, 'there is no member "nobody"'],
  ]) {
    expect(await refused(tenure(a, ...args.split(" ")), code)).toContain(text);
  }
  expect(await refused(tenure({ url: a.peerUrl }, "status"))).toContain("is not the client port");
  expect(await rolesAt(a)).toEqual({ a: "voter" });
});

test("bad input to the routes changes nothing", async () => {
  const [a] = await started(1);
  const peerUrls = [await freeUrl()];
  const joiner = { name: "b", peerUrls, incarnation: "1f", version: "1", featureLevel: 1, nonVoter: false };
  const post = (body, headers = {}) => ({ method: "POST", body: JSON.stringify(body), headers });
  for (const [action, request, status, kind] of [
    ["remove", {}, 405, "method"],
    ["rename", post({}), 404, "no-route"],
    ["remove", post({ member: "a" }, { origin: a.url }), 403, "origin"],
    ["remove", { method: "POST", body: "{" }, 400, "option"],
    ["remove", post(null), 400, "option"],
    ["remove", post([]), 400, "option"],
    ["remove", post({ member: 7 }), 400, "option"],
    ["remove", post({ member: "x".repeat(1024 * 1024) }), 400, "option"],
    ["promote", post({ member: "x" }), 409, "not-found"],
    ["demote", post({ member: "a" }), 409, "quorum"],
    ["add", post({ peerUrls, role: "leader" }), 400, "option"],
    ["add", post({ peerUrls: [], role: "voter" }), 400, "option"],
    ["add", post({ peerUrls: peerUrls[0], role: "voter" }), 400, "option"],
    ["add", post({ peerUrls, role: "voter", name: 7 }), 400, "option"],
    ["join", post({}), 400, "option"],
    ["join", post({ ...joiner, incarnation: "0" }), 400, "option"],
    ["join", post({ ...joiner, featureLevel: -1 }), 400, "option"],
    ["join", post({ ...joiner, nonVoter: "true" }), 400, "option"],
    ["join", post({ ...joiner, featureLevel: 0 }), 409, "too-old"],
  ]) {
    const response = await fetch(a.url + memberPath(action), request);
    const answer = { status: response.status, ...(await response.json()) };
    expect(answer, `${action} ${request.body?.slice(0, 200)}`).toMatchObject({ status, kind });
  }
  expect(await rolesAt(a)).toEqual({ a: "voter" });
});
