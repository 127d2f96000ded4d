import { statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { until } from "../../harness/until.js";
import { deferred } from "../../src/base/deferred.js";
import { follow, ManualNode, STATUS, send } from "./stage.js";

const TOKENS = { operatorToken: "operator-0123456789", joinToken: "join-0123456789abc" };

async function registered(copy, ...names) {
  const nodes = names.map((name) => new ManualNode(name));
  for (const answer of await Promise.all(nodes.map((node) => node.register(copy))))
    expect(answer.status).toBe(200);
  return nodes;
}

export function registry(scenario) {
  scenario(
    "a node goes through its states; each step is idempotent, and a wrong one names both",
    async (stage) => {
      await stage.curator("a");
      const b = await stage.curator("b");
      const [node] = await registered(b, "n1");
      const twice = async (step, state) => {
        for (const _ of [1, 2]) expect((await step()).json.state).toBe(state);
      };
      const refused = async (answer, pattern) => expect((await answer).json.error.message).toMatch(pattern);
      const approve = () => b.ask("POST", "nodes/n1/approve");
      await twice(() => node.register(b), "NEW");
      await refused(node.call(b, "commit"), /is NEW, and can become UP/);
      await twice(approve, "STANDBY");
      await twice(() => node.call(b, "commit"), "UP");
      await twice(approve, "UP");
      await refused(b.ask("DELETE", "nodes/n1"), /is UP.*DECOMMISSIONED/);
      await twice(() => b.ask("POST", "nodes/n1/decommission"), "DECOMMISSIONED");
      await refused(approve(), /is DECOMMISSIONED, and can become STANDBY/);
      for (const deleted of [true, false])
        expect((await b.ask("DELETE", "nodes/n1")).json.deleted).toBe(deleted);
      expect((await node.call(b, "heartbeat")).kind).toBe("not-found");
    },
  );

  scenario(
    "a request cannot be replayed: not to its leader, after a deletion, or to a later one",
    async (stage) => {
      const a = await stage.curator("a");
      const [node] = await registered(a, "n1");
      const recorded = [node.last];
      await node.call(a, "heartbeat");
      recorded.push(node.last, node.proved("heartbeat"));
      const replay = async (requests) => {
        for (const request of requests)
          expect((await send(a.address + request.path, request)).kind).toBe("challenge");
      };
      await replay(recorded.slice(0, 2));
      await stage.depose(a);
      await replay(recorded);
      expect((await a.node("n1")).health).toBe("UNKNOWN");

      const [gone] = await registered(a, "n2");
      await a.ask("POST", "nodes/n2/decommission");
      await a.ask("DELETE", "nodes/n2");
      await replay([gone.last]);
    },
  );

  scenario("a node can change only its own record, and only its status there", async (stage) => {
    const a = await stage.curator("a", TOKENS);
    const [one, two] = [new ManualNode("n1"), new ManualNode("n2")];
    for (const joinToken of [undefined, TOKENS.operatorToken]) {
      expect((await one.register(a, { joinToken })).kind).toBe("forbidden");
    }
    for (const node of [one, two]) await node.register(a, TOKENS);
    const status = { address: "moved", version: "2" };
    expect((await one.call(a, "heartbeat", { status }, "n2")).kind).toBe("forbidden");
    expect((await new ManualNode("n2").register(a, TOKENS)).kind).toBe("name-taken");
    expect((await one.call(a, "approve")).kind).toBe("unauthenticated");
    const altered = { ...two.proved("heartbeat"), body: JSON.stringify({ status }) };
    expect((await send(a.address + altered.path, altered)).kind).toBe("forbidden");
    const headers = { authorization: `Bearer ${TOKENS.joinToken}` };
    expect((await send(`${a.address}/v1/nodes`, { headers })).status).toBe(401);

    await one.call(a, "heartbeat", { status, state: "UP", labels: { a: "b" } });
    await until(async () => (await a.node("n1")).status.address === "moved");
    expect(
      (await a.ask("GET", "nodes")).json.nodes.map(({ state, labels, status }) => [state, labels, status]),
    ).toEqual([
      ["NEW", {}, status],
      ["NEW", {}, STATUS],
    ]);
  });

  scenario("lists are paged and filtered, and the cluster's info has the directory", async (stage) => {
    const a = await stage.curator("a");
    const nodes = await registered(a, "n1", "n2", "n3", "n4");
    for (const [name, zone] of Object.entries({ n1: "a", n2: "b=c", n4: "a" })) {
      await a.ask("PATCH", `nodes/${name}`, { labels: { zone }, roles: { worker: true } });
    }
    await a.ask("POST", "nodes/n4/approve");
    await stage.depose(a);
    await nodes[1].call(a, "heartbeat");
    const page = async (query) => {
      const { nodes, next } = (await a.ask("GET", `nodes?${query}`)).json;
      return `${nodes.map(({ name }) => name)} ${next}`;
    };
    expect(await page("limit=2&label=zone")).toBe("n1,n2 n2");
    expect(await page("limit=2&label=zone&after=n2")).toBe("n4 null");
    expect(await page("label=zone=a&state=NEW")).toBe("n1 null");
    expect(await page("label=zone=b=c")).toBe("n2 null");
    expect(await page("label=constructor")).toBe(" null");
    expect(await page("health=HEALTHY")).toBe("n2 null");
    expect((await a.ask("GET", "cluster")).json.nodes[1]).toEqual({
      ...{ name: "n2", state: "NEW", health: "HEALTHY", roles: ["worker"], address: STATUS.address },
    });
  });

  scenario("bad input is refused with a request id, and changes nothing", async (stage) => {
    await stage.curator("a");
    const b = await stage.curator("b");
    await registered(b, "n1");
    const many = Object.fromEntries(Array.from({ length: 33 }, (_, index) => [`k${index}`, "v"]));
    const patches = [
      { labels: many },
      { labels: { a: "x".repeat(257) } },
      { labels: { a: "\x1b" } },
      { state: "UP" },
      `{"state": ${"[".repeat(15_000)}${"]".repeat(15_000)}}`,
    ];
    for (const [status, ...request] of [
      ...[...patches, "{", '{"labels":{"__proto__":"x"}}', { roles: ["a"] }].map((body) => [
        400,
        "PATCH",
        "nodes/n1",
        body,
      ]),
      ...["limit=0", "state=up", "lable=a"].map((query) => [400, "GET", `nodes?${query}`]),
      [400, "GET", "nodes/a%2Fb"],
      [404, "GET", "nowhere"],
      [405, "GET", "nodes/n1/approve"],
      [413, "PATCH", "nodes/n1", "x".repeat(33_000)],
    ]) {
      const answer = await b.ask(...request);
      expect([answer.status, answer.json.error.requestId], answer.body).toEqual([
        status,
        answer.headers["x-request-id"],
      ]);
    }
    expect((await new ManualNode("n2").register(b, { publicKey: "A".repeat(43) })).kind).toBe("invalid");
    expect((await b.ask("GET", "nodes")).json.sequence).toBe(1);
  });

  scenario("a web page cannot reach a curator on loopback", async (stage) => {
    const { address } = await stage.curator("a");
    const statusWith = async (headers) => (await send(`${address}/v1/nodes`, { headers })).status;
    for (const headers of [
      { origin: "https://page.example" },
      { origin: "null" },
      { origin: "http://127.0.0.1:1" },
      { host: "page.example", origin: "http://page.example" },
      { host: "127.0.0.1.page.example" },
    ]) {
      expect(await statusWith(headers)).toBe(403);
    }
    for (const headers of [{ origin: address }, { host: "localhost:1" }, { host: "[::1]:1" }]) {
      expect(await statusWith(headers)).toBe(200);
    }
  });

  scenario("a watch resumes at another leader, and misses no change", async (stage) => {
    const [a, b] = [await stage.curator("a"), await stage.curator("b")];
    await registered(a, "n1", "n2");
    const first = await follow(`${b.address}/v1/watch`);
    await until(() => first.length >= 4);
    expect(first.slice(0, 4)).toMatchObject([
      { type: "reset" },
      { node: { name: "n1" } },
      { node: { name: "n2" } },
      { sequence: 2 },
    ]);
    await a.ask("POST", "nodes/n1/approve");
    await until(() => first.at(-1).sequence === 3);
    await a.ask("POST", "nodes/n2/decommission");
    await a.ask("DELETE", "nodes/n2");
    await stage.depose(a, b);
    await until(() => first.ended);
    await b.ask("PATCH", "nodes/n1", { labels: { zone: "a" } });

    const [all, one] = [
      await follow(
        `${a.address}/v1/watch?after=3&check=${first.find(({ sequence }) => sequence === 3).check}`,
      ),
      await follow(`${b.address}/v1/watch?after=3&node=n1`),
    ];
    await until(() => all.length >= 5 && one.length >= 3);
    expect(all.slice(0, 5)).toMatchObject([
      { type: "put", sequence: 4, node: { name: "n2", state: "DECOMMISSIONED" } },
      { type: "delete", sequence: 5, name: "n2" },
      { type: "put", sequence: 6, node: { labels: { zone: "a" } } },
      { type: "health", name: "n1", health: "UNKNOWN" },
      { type: "progress", sequence: 6 },
    ]);
    expect(one.slice(0, 3)).toEqual(all.slice(2, 5));
  });

  scenario("a write whose verdict is lost is settled, and takes effect once", async (stage) => {
    const { relay, client } = await stage.remote();
    const a = await stage.curator("a", { client });
    const [node] = await registered(a, "n1");
    const { kv } = await stage.outsider();
    const stored = () => kv.get(`_curator/${stage.name}/nodes/n1`);
    relay.silence("responses");
    const approval = a.ask("POST", "nodes/n1/approve");
    await until(async () => (await stored()).value.includes("STANDBY"));
    expect((await node.call(a, "heartbeat")).json.state).toBe("NEW");
    relay.reset();
    relay.restore();
    await approval;
    await until(async () => (await a.node("n1")).state === "STANDBY");
    expect(stage.lines.map(({ kind }) => kind)).toContain("in-doubt");
    expect((await node.call(a, "commit")).json.state).toBe("UP");
    // Consul counts no versions.
    expect((await stored()).version).toBe(client.capabilities.watchHistory ? 3n : undefined);
  });

  scenario(
    "records keep their format and unknown fields, and one that is unreadable harms no other",
    async (stage) => {
      const { kv } = await stage.outsider();
      const key = (name) => `_curator/${stage.name}/${name}`;
      const time = "2026-01-02T03:04:05.000Z";
      const record = {
        ...{ format: 1, name: "n1", publicKey: "k", state: "NEW", labels: { zone: "a" }, roles: ["worker"] },
        ...{ status: STATUS, registeredAt: time, updatedAt: time, later: true },
      };
      await kv.put(key("nodes/n1"), JSON.stringify(record));
      await kv.put(key("nodes/n2"), JSON.stringify({ ...record, name: "n2", format: 2 }));
      const a = await stage.curator("a");
      expect((await new ManualNode("n2").register(a)).kind).toBe("unreadable");
      const { updatedAt } = (await a.ask("POST", "nodes/n1/approve")).json;
      const approved = { ...record, state: "STANDBY", updatedAt };
      const stored = await Promise.all(
        ["nodes/n1", "changes/1", "sequence"].map((name) => kv.get(key(name))),
      );
      expect(stored.map(({ value }) => JSON.parse(value))).toEqual([
        approved,
        { sequence: 1, name: "n1", record: approved },
        1,
      ]);

      await kv.put(key("sequence"), "7");
      await a.ask("POST", "nodes/n1/decommission").catch(() => {});
      await until(async () => (await a.ask("GET", "nodes")).json.sequence === 7);
    },
  );

  scenario("an agent keeps its identity, and commits only once it is prepared", async (stage) => {
    const a = await stage.curator("a", { autoApprove: true });
    const prepared = deferred();
    const agent = stage.agent("n1", [a], { address: "10.0.0.9", prepare: () => prepared.promise });
    await until(() => agent.state === "STANDBY");
    prepared.resolve();
    await until(() => agent.state === "UP");
    await agent.stop();
    expect(statSync(join(agent.dataDir, "node-key.pem")).mode & 0o777).toBe(0o600);
    expect(await stage.agent("n1", [a]).ended).toMatchObject({ kind: "name-taken" });

    await a.ask("POST", "nodes/n1/decommission");
    const again = stage.agent("n1", [a], { dataDir: agent.dataDir });
    expect([await again.ended, again.state]).toEqual([undefined, "DECOMMISSIONED"]);
  });
}
