// What a copy must withstand from its callers, and from copies that are set up differently.
import { once } from "node:events";
import http from "node:http";
import { connect } from "node:net";
import { expect } from "vitest";
import { until } from "../../harness/until.js";
import { SimulatedClock, VirtualTime } from "../../sim/time.js";
import { endpointOf } from "../../src/base/urls.js";
import { FORWARDS_MAX } from "../../src/curator/registry/curator.js";
import { PERMIT_MAX_MS } from "../../src/curator/service/forward-limiter.js";
import { PIPELINED_MAX } from "../../src/curator/service/pipeline.js";
import { LONG } from "../engine-suite/scene.js";
import { ManualNode, open, playOn, send } from "./stage.js";

/** Sends the requests without waiting for an answer. */
function pipeline({ address }, paths) {
  const socket = connect(endpointOf(address)).on("error", () => {});
  socket.write(paths.map((path) => `GET ${path} HTTP/1.1\r\nhost: localhost\r\n\r\n`).join(""));
  const state = { socket, received: "" };
  socket.on("data", (bytes) => (state.received += bytes));
  return state;
}

/** A copy on virtual time closes only if that time passes. */
function closeOn(stage, time, copy) {
  stage.atEnd(async () => {
    let closed = false;
    void copy.close().then(() => (closed = true));
    await until(() => time.advance(1000).then(() => closed));
  });
}

function guards(scenario) {
  scenario("pipelined requests are answered in order, are bounded, and leave nothing open", async (stage) => {
    let unclosed = 0;
    const handler = () => (request, response) => {
      unclosed++;
      response.on("close", () => unclosed--);
      return request.url === "/stream" ? response.write("flowing") : response.end(`<${request.url}>`);
    };
    const copies = [await stage.service("a", handler), await stage.service("b", handler)];
    await until(() => copies.every(({ leader }) => leader));
    for (const copy of copies) {
      const caller = pipeline(copy, ["/1", "/2", "/3", "/stream", "/stream", "/stream"]);
      await until(() => caller.received.includes("flowing"));
      expect(caller.received.match(/<.*?>/g)).toEqual(["</1>", "</2>", "</3>"]);
      caller.socket.destroy();
      await until(() => unclosed === 0);

      const { socket } = pipeline(copy, Array(PIPELINED_MAX + 2).fill("/stream"));
      await until(() => socket.destroyed && unclosed === 0);
    }
  });

  scenario("a leader that is closed still passes on what its followers send for a moment", async (stage) => {
    const naming = (tenure) => (_request, response) => response.end(tenure.id);
    const time = new VirtualTime();
    const a = await stage.service("a", naming, { clock: new SimulatedClock(time) });
    const b = await stage.service("b", naming);
    closeOn(stage, time, a);
    await until(() => b.leader);
    expect((await send(b.address)).body).toBe("a");
    void a.close();
    await until(() => a.leader?.id === "b" && time.pending === 1);
    expect((await send(a.address)).body).toBe("b");
  });

  scenario("a leader with no tokens does not open the door of a follower that has them", async (stage) => {
    const a = await stage.curator("a");
    const b = await stage.curator("b", {
      operatorToken: "operator-0123456789",
      joinToken: "join-0123456789abc",
    });
    await until(() => b.leader);
    for (const headers of [{}, { connection: "tenure-requires" }, { "tenure-requires": "nothing" }]) {
      const { status, json } = await send(`${b.address}/v1/nodes`, { headers });
      expect([status, json.error?.message]).toEqual([503, expect.stringContaining("the same tokens")]);
    }
    expect((await new ManualNode("n1").register(b)).status).toBe(503);
    expect((await a.ask("GET", "nodes")).json.nodes).toEqual([]);
  });

  scenario("a node whose record is unreadable is not told that it is gone", async (stage) => {
    const a = await stage.curator("a");
    const node = new ManualNode("n1");
    await node.register(a);
    await (await stage.outsider()).kv.put(`_curator/${stage.name}/nodes/n1`, '{"format":2}');
    await stage.depose(a);
    expect((await node.call(a, "heartbeat")).kind).toBe("unreadable");
    expect((await a.ask("GET", "nodes/n1")).kind).toBe("unreadable");
  });

  scenario(
    "a request made before a node was deleted is no good once it has registered again",
    async (stage) => {
      const a = await stage.curator("a", { autoApprove: true });
      const node = new ManualNode("n1");
      await node.register(a);
      const recorded = [node.last, node.proved("commit", {})];
      await a.ask("POST", "nodes/n1/decommission");
      await a.ask("DELETE", "nodes/n1");
      const replay = () =>
        Promise.all(recorded.map(async (each) => (await send(a.address + each.path, each)).kind));
      expect(await replay()).toEqual(["challenge", "challenge"]);
      await node.register(a);
      expect(await replay()).toEqual(["challenge", "challenge"]);
      expect((await a.node("n1")).state).toBe("STANDBY");
    },
  );

  scenario("a burst at a follower waits there, and opens few connections to the leader", async (stage) => {
    const held = [];
    let [connections, holding] = [0, true];
    const leader = http.createServer((_request, response) =>
      holding ? held.push(response) : response.end(),
    );
    await once(leader.on("connection", () => connections++).listen(0, "127.0.0.1"), "listening");
    const value = `http://127.0.0.1:${leader.address().port}`;
    await (await stage.outsider()).lock(stage.name, { id: "x", value, ...LONG });
    const time = new VirtualTime();
    const b = await stage.curator("b", { clock: new SimulatedClock(time) });
    closeOn(stage, time, b);
    stage.atEnd(() => void leader.close());
    await until(() => b.leader);

    const beat = () => open(`${b.address}/v1/nodes/n1/heartbeat`, { method: "POST" });
    const impatient = Array.from({ length: FORWARDS_MAX }, () => beat().request.end("{}"));
    await until(() => held.length === FORWARDS_MAX);
    for (const request of impatient) request.destroy();
    await time.advance(PERMIT_MAX_MS);

    const answers = Array.from({ length: 50 }, () => b.ask("GET", "nodes"));
    // Each request has one timer: for its answer, or for its turn.
    await until(() => time.pending === FORWARDS_MAX + 50);
    expect([connections, held.filter(({ destroyed }) => !destroyed).length]).toEqual([
      FORWARDS_MAX,
      FORWARDS_MAX,
    ]);
    holding = false;
    for (const response of held) response.end();
    expect(new Set((await Promise.all(answers)).map(({ status }) => status))).toEqual(new Set([200]));
    expect(connections).toBeLessThan(FORWARDS_MAX + 50);
    await until(() => time.pending === 0);
  });
}

playOn("tenure", [guards]);
