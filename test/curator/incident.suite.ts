// A leader lost its key and won again, and its handler went on with the old one. Each flaw of that outage.
import { once } from "node:events";
import { expect } from "vitest";
import { reservePort } from "../../harness/ports.js";
import { until } from "../../harness/until.js";
import { systemClock } from "../../src/base/clock.js";
import { follow, ManualNode, open, read, send } from "./stage.js";

const whoLeads = async ({ address }) => (await send(`${address}/_tenure/leader`)).json.leader;

export function incident(scenario) {
  scenario("a lone curator loses its key and wins again, and fenced writes work at once", async (stage) => {
    const a = await stage.curator("a");
    const node = new ManualNode("n1");
    await node.register(a);
    const { key, token } = await stage.depose(a);

    expect((await a.ask("POST", "nodes/n1/approve")).json).toMatchObject({
      state: "STANDBY",
      health: "UNKNOWN",
    });
    expect((await node.call(a, "commit")).json).toEqual({ state: "UP" });
    await node.call(a, "heartbeat");
    expect((await a.node("n1")).health).toBe("HEALTHY");
    const warnings = stage.lines.filter(({ level }) => level === "warn");
    expect(warnings).toMatchObject([{ key, token: String(token), revision: expect.stringMatching(/^\d+$/) }]);
  });

  scenario("leadership moves between two other copies, and the third names the new leader", async (stage) => {
    const [a, b, c] = [await stage.curator("a"), await stage.curator("b"), await stage.curator("c")];
    await until(() => c.leader);
    const told = await follow(`${c.address}/_tenure/leader/watch`);
    expect(await whoLeads(c)).toEqual({ id: "a", address: a.address, token: String(a.leader.token) });
    await stage.depose(a, b, c);

    // With no queue, any copy may win.
    const id = (await stage.outsider()).capabilities.fairQueue ? "b" : c.leader.id;
    const leader = { id, address: { a, b, c }[id].address, token: String(b.leader.token) };
    for (const copy of [a, b, c]) expect(await whoLeads(copy)).toEqual(leader);
    expect((await c.ask("GET", "cluster")).json.leader).toEqual(leader);
    await until(() => told.at(-1).leader?.token === leader.token);
    expect(told[0].leader.id).toBe("a");
  });

  scenario("a leader that has not heard of its loss has its write refused", async (stage) => {
    const { relay, client } = await stage.remote();
    const a = await stage.curator("a", { client });
    const b = await stage.curator("b");
    await new ManualNode("n1").register(a);
    relay.silence("responses");
    await stage.depose(b);
    const late = open(`${a.address}/v1/nodes/n1/approve`, {
      method: "POST",
      headers: { expect: "100-continue" },
    });
    await once(late.request, "continue");
    await once(late.request.end(), "finish");
    expect((await whoLeads(a)).id).toBe("a");
    relay.restore();
    await expect(late.answer).rejects.toThrow();
    await until(() => a.leader?.id === "b");
    expect((await client.kv.get(`_curator/${stage.name}/nodes/n1`)).value).toContain('"NEW"');
  });

  scenario("an ended tenure accepts no heartbeat, though its request began in time", async (stage) => {
    const a = await stage.curator("a");
    const node = new ManualNode("n1");
    await node.register(a);
    const { path, body, headers } = node.proved("heartbeat");
    const slow = open(a.address + path, { method: "POST", headers: { ...headers, expect: "100-continue" } });
    await once(slow.request, "continue");
    await stage.depose(a);
    slow.request.end(body);
    await expect(slow.answer).rejects.toThrow();
    expect((await a.node("n1")).health).toBe("UNKNOWN");
  });

  scenario("a tenure that the clock has ended takes nothing, before any timer says so", async (stage) => {
    const client = await stage.connect();
    let lapsed = false;
    // The library's `held` reads the clock. Here it turns false with no signal, as after a blocked event loop.
    const lapsing = (tenure) => Object.create(tenure, { held: { get: () => !lapsed } });
    const election = (...given) => {
      const real = client.election(...given);
      const run = (options) => real.run({ ...options, leader: (tenure) => options.leader(lapsing(tenure)) });
      return { id: real.id, observe: (options) => real.observe(options), run };
    };
    const a = await stage.curator("a", { client: { capabilities: client.capabilities, election } });
    const node = new ManualNode("n1");
    await node.register(a);
    const { path, body, headers } = node.proved("heartbeat");
    const slow = open(a.address + path, { method: "POST", headers: { ...headers, expect: "100-continue" } });
    await once(slow.request, "continue");
    lapsed = true;
    slow.request.end(body);
    expect((await read(await slow.answer)).kind).toBe("no-leader");
    expect(await whoLeads(a)).toBeNull();
  });

  for (const [how, id] of [
    ["id", "a"],
    ["address", "other"],
  ]) {
    scenario(
      `a copy never follows an earlier self that had its ${how}, and leads once that has gone`,
      async (stage) => {
        const port = await reservePort();
        const listen = `http://127.0.0.1:${port}`;
        const value = how === "address" ? listen : stage.server.url;
        const earlier = await (await stage.outsider()).lock(stage.name, { id, value, ttl: 300_000 });
        const a = await stage.curator("a", { listen, clock: systemClock });
        const { status, headers, json } = await a.ask("GET", "nodes");
        expect([status, headers["retry-after"]]).toEqual([503, "1"]);
        expect(json.error.message).toContain(`tenure ${earlier.token} has this copy's id or address`);
        expect(await whoLeads(a)).toBeNull();
        await earlier.release();
        await until(() => a.leader?.id === "a");
      },
    );
  }

  scenario("with replaceStale, a restarted leader need not wait for its old key", async (stage) => {
    await (await stage.outsider()).lock(stage.name, { id: "a", ttl: 300_000 });
    const a = await stage.curator("a", { replaceStale: true });
    await until(() => a.leader?.id === "a");
  });

  scenario("heartbeats write nothing and log nothing, and a flood of errors is one line", async (stage) => {
    const a = await stage.curator("a");
    const node = new ManualNode("n1");
    await node.register(a);
    const stored = async () => (await (await stage.outsider()).kv.list(`_curator/${stage.name}/`)).entries;
    const [before, lines] = [await stored(), stage.lines.length];
    for (let count = 0; count < 20; count++) expect((await node.call(a, "heartbeat")).status).toBe(200);
    expect([await stored(), stage.lines.length]).toEqual([before, lines]);

    const first = await a.ask("GET", "nodes/n0");
    for (let count = 1; count < 20; count++) await a.ask("GET", `nodes/other-${count}`);
    expect(stage.lines.slice(lines)).toMatchObject([{ requestId: first.json.error.requestId }]);
    const { body } = await send(`${a.address}/metrics`);
    expect(body).toContain('tenure_curator_errors_total{kind="not-found"} 20');
    expect(body).toContain("tenure_curator_heartbeats_total 20");
    expect(body).toContain('tenure_curator_nodes{state="NEW",health="HEALTHY"} 1');
    await a.close();
    expect(stage.lines.at(-1).count).toBe(19);
  });
}
