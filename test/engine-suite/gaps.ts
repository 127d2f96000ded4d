// A store with no history.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { until } from "../../harness/until.js";
import { collect } from "./scene.js";

const pairs = ({ entries }) => entries.map(({ key, value }) => [key.split("/")[1], value]);
const brief = (events) => events.map(({ type, key, value }) => [type, key.split("/")[1], value]);

export function gaps(all) {
  const scenario = all.given({ kv: true, watchHistory: false });

  scenario("a watcher that missed changes is told, and gets the present state", async (scene) => {
    const [{ kv }, { client, relay }] = await Promise.all([scene.connect(), scene.remote({ timeout: 8000 })]);
    const prefix = `${scene.name}/`;
    for (const key of ["kept", "changed", "deleted"]) await kv.put(prefix + key, "0");
    const [told, stale] = [[], []];
    const options = {
      prefix: true,
      onGap: (state) => told.push(state),
      onStale: (error) => stale.push(error),
    };
    const events = collect(client.kv.watch(prefix, { ...options, fromRevision: 1n }));
    await until(() => events.length === 3);
    relay.silence();
    for (const value of ["1", "2"]) await kv.put(`${prefix}changed`, value);
    await kv.delete(`${prefix}deleted`);
    await until(() => stale[0]);
    relay.reset();
    relay.restore();
    await until(() => events.length === 5);
    expect(brief(events.slice(3))).toEqual([
      ["put", "changed", "2"],
      ["delete", "deleted", undefined],
    ]);
    expect(told).toHaveLength(2);
    expect(told[1].entries).toEqual((await kv.list(prefix)).entries);
    expect(stale).toMatchObject([{ name: "UnavailableError" }]);
  });

  scenario("a slow consumer is told of a key that came and went", async (scene) => {
    const { kv } = await scene.connect();
    const prefix = `${scene.name}/`;
    const { revision } = await kv.put(`${prefix}a`, "0");
    const told = [];
    const watch = kv.watch(prefix, {
      prefix: true,
      fromRevision: revision,
      onGap: (now) => told.push(pairs(now)),
    });
    await watch.next();
    await kv.put(`${prefix}b`, "");
    await kv.delete(`${prefix}b`);
    const events = collect(watch);
    await until(() => told[1]);
    expect([told[1], events]).toEqual([[["a", "0"]], []]);
  });

  // Consul's index for the watched prefix then falls back to that of the older delete.
  for (const when of ["before", "after"]) {
    scenario(`a watcher learns of a wider prefix that is deleted ${when} it begins`, async (scene) => {
      const { kv } = await scene.connect();
      const prefix = `${scene.name}/inner/`;
      await kv.put(`${prefix}old`, "");
      await kv.delete(`${prefix}old`);
      const { revision } = await kv.put(`${prefix}kept`, "");
      const wipe = () => kv.delete(`${scene.name}/`, { prefix: true });
      if (when === "before") await wipe();
      const told = [];
      const onGap = ({ entries }) => told.push(entries);
      const events = collect(kv.watch(prefix, { prefix: true, fromRevision: revision + 1n, onGap }));
      if (when === "after") await sleep(1000).then(wipe);
      await until(() => told[0] ?? events[0]);
      for (const entries of told) expect(entries).toEqual([]);
      for (const event of events) expect([event.type, event.revision > revision]).toEqual(["delete", true]);
    });
  }

  scenario("a list goes on after a key, but nothing is read at a revision", async (scene) => {
    const { kv } = await scene.connect();
    const prefix = `${scene.name}/`;
    const keys = Array.from({ length: 300 }, (_, index) => `${prefix}${1000 + index}`);
    for (let start = 0; start < keys.length; start += 60)
      await kv.transaction({ success: keys.slice(start, start + 60).map((put) => ({ put, value: "" })) });
    const head = await kv.list(prefix, { limit: 20 });
    const rest = await kv.list(prefix, { after: head.entries.at(-1).key });
    expect([head.more, rest.more]).toEqual([true, false]);
    expect([...head.entries, ...rest.entries].map(({ key }) => key)).toEqual(keys);
    const { revision } = head;
    const versioned = { compare: [{ key: keys[0], version: 1n }] };
    const uses = [kv.get(keys[0], { revision }), kv.list(prefix, { revision }), kv.transaction(versioned)];
    for (const { reason } of await Promise.allSettled(uses)) expect(reason.name).toBe("UnsupportedError");
  });
}
