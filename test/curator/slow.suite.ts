import { getEventListeners } from "node:events";
import { expect } from "vitest";
import { until } from "../../harness/until.js";
import { systemClock } from "../../src/base/clock.js";
import { follow, ManualNode, send } from "./stage.js";

/** The real clock, with a count of the timers that are set on it. */
function countingClock() {
  const timers = new Set();
  const after = (delayMs, callback) => {
    const timer = systemClock.after(delayMs, () => timers.delete(timer) && callback());
    timers.add(timer);
    return { cancel: () => timers.delete(timer) && timer.cancel() };
  };
  return { ...systemClock, after, timers };
}

/** Counts the listeners that are on every AbortSignal which has not aborted. */
function countListeners(stage) {
  const signals = new Set();
  const add = EventTarget.prototype.addEventListener;
  AbortSignal.prototype.addEventListener = function (...given) {
    signals.add(this);
    return add.apply(this, given);
  };
  stage.atEnd(() => delete AbortSignal.prototype.addEventListener);
  return () =>
    [...signals].flatMap((signal) => (signal.aborted ? [] : getEventListeners(signal, "abort"))).length;
}

const resources = (kind) => process.getActiveResourcesInfo().filter((each) => each === kind).length;

export function slow(scenario) {
  scenario("agents find the next leader, and no working node is shown as timed out", async (stage) => {
    const copies = [];
    for (const id of "abc") copies.push(await stage.curator(id, { autoApprove: true, clock: systemClock }));
    const [a, b, c] = copies;
    const agents = [1, 2, 3, 4].map((number) => stage.agent(`n${number}`, copies));
    await new ManualNode("silent").register(a);
    await until(() => agents.every(({ state }) => state === "UP"));
    await a.close();
    await until(() => b.leader?.id === "b" && c.leader?.id === "b");
    const events = await follow(`${c.address}/v1/watch`);
    const timedOut = () =>
      events.filter(({ health }) => health === "HEARTBEAT_TIMEOUT").map(({ name }) => name);
    await until(() => timedOut().length > 0);
    expect((await c.ask("GET", "nodes?health=HEALTHY")).json.nodes).toHaveLength(4);
    expect(timedOut()).toEqual(["silent"]);
  });

  scenario("a follower that is cut off from the store names no leader, until it is back", async (stage) => {
    const [a, b] = [await stage.curator("a"), await stage.curator("b")];
    const { relay, client } = await stage.remote();
    const c = await stage.curator("c", { client });
    await until(() => c.leader);
    relay.silence();
    await stage.depose(a, b);
    await until(() => !c.leader);
    expect((await send(`${c.address}/health`)).status).toBe(503);
    relay.restore();
    await until(() => c.leader?.id === "b");
  });

  scenario.alone(
    "leadership flaps 50 times, and leaks no listener, timer, connection or lease",
    async (stage) => {
      await stage.ownServer();
      const listeners = countListeners(stage);
      const clock = countingClock();
      const copies = [await stage.curator("a", { clock }), await stage.curator("b", { clock })];
      const node = new ManualNode("n1");
      await node.register(copies[0]);
      const flap = async (count) => {
        const watches = await Promise.all(copies.map(({ address }) => follow(`${address}/v1/watch`)));
        await stage.depose(...copies);
        for (const copy of copies) {
          expect((await copy.ask("PATCH", "nodes/n1", { labels: { flap: `${count}` } })).status).toBe(200);
          expect((await node.call(copy, "heartbeat")).status).toBe(200);
        }
        await until(
          async () =>
            watches.every(({ ended }) => ended) && (await stage.queue(await stage.outsider())).length === 2,
        );
      };
      const census = () => [listeners(), clock.timers.size, resources("Timeout"), resources("TCPSocketWrap")];
      for (const count of [1, 2]) await flap(count);
      const before = census();
      for (let count = 3; count <= 52; count++) await flap(count);
      // Each count wavers by a few with what is under way. A leak would add fifty.
      for (const [index, count] of census().entries())
        expect(count, `count ${index}`).toBeLessThan(before[index] + 10);
      await until(async () => (await stage.leases()) === 2);
      expect(stage.lines.filter(({ level }) => level === "warn").length).toBeLessThan(10);

      await Promise.all(copies.map((copy) => copy.close()));
      expect([clock.timers.size, await stage.leases()]).toEqual([0, 0]);
    },
  );
}
