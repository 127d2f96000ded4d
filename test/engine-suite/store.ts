import { expect } from "vitest";
import { LONG } from "./scene.js";

export function store(scenario) {
  const views = { client: (client) => client, tenure: (client, name) => client.lock(`${name}-lock`, LONG) };
  for (const [owner, viewOf] of Object.entries(views)) {
    const stored = (title, play, needs = {}) =>
      scenario.given({ kv: true, ...needs })(`${owner}.kv ${title}`, async (scene) => {
        const client = await scene.connect();
        const { kv } = await viewOf(client, scene.name);
        await play(kv, `${scene.name}/`, client.capabilities.watchHistory);
      });

    stored("gets, puts and deletes text", async (kv, prefix, history) => {
      const key = `${prefix}ключ`;
      expect(await kv.get(key)).toBeUndefined();
      const first = await kv.put(key, "é");
      const second = await kv.put(key, "");
      expect(await kv.get(key)).toEqual({
        key,
        value: "",
        createRevision: first.revision,
        modRevision: second.revision,
        version: history ? 2n : undefined,
      });
      if (history) expect((await kv.get(key, { revision: first.revision })).value).toBe("é");
      await kv.put(`${key}2`, "");
      expect((await kv.delete(prefix)).deleted).toBe(0n);
      expect((await kv.delete(prefix, { prefix: true })).deleted).toBe(2n);
    });

    stored(
      "keeps bytes as they are, also at the end of a prefix",
      async (kv, prefix) => {
        const keyOf = (...bytes) => Uint8Array.of(...Buffer.from(prefix), ...bytes);
        for (const key of [keyOf(1, 255), keyOf(1, 255, 255), keyOf(2)])
          await kv.put(key, Uint8Array.of(0, 200));
        expect((await kv.bytes.list(keyOf(1, 255))).entries).toMatchObject([
          { key: keyOf(1, 255), value: Uint8Array.of(0, 200) },
          { key: keyOf(1, 255, 255) },
        ]);
      },
      { watchHistory: true },
    );

    stored(
      "lists many pages at one revision, and continues a listing",
      async (kv, prefix) => {
        const keys = Array.from({ length: 600 }, (_, index) => `${prefix}${1000 + index}`);
        for (let start = 0; start < keys.length; start += 100) {
          await kv.transaction({
            success: keys.slice(start, start + 100).map((put) => ({ put, value: "" })),
          });
        }
        const head = await kv.list(prefix, { limit: 300 });
        await kv.delete(prefix, { prefix: true });
        const rest = await kv.list(prefix, { after: head.entries.at(-1).key, revision: head.revision });
        expect([head.more, rest.more, rest.revision]).toEqual([true, false, head.revision]);
        expect([...head.entries, ...rest.entries].map(({ key }) => key)).toEqual(keys);
      },
      { watchHistory: true },
    );

    stored("sets a key only if it is as expected", async (kv, prefix) => {
      const key = `${prefix}a`;
      const swap = (expected, value) =>
        kv.transaction({
          compare: [{ key, ...expected }],
          success: [{ put: key, value }],
          failure: [{ get: key }],
        });
      const { revision } = await swap({ createRevision: 0n }, "first");
      const refusal = { succeeded: false, results: [{ entry: { value: "first", modRevision: revision } }] };
      for (const expected of [{ version: 0n }, { modRevision: revision + 1n }])
        expect(await swap(expected, "wrong")).toMatchObject(refusal);
      expect((await swap({ modRevision: revision }, "second")).succeeded).toBe(true);
      expect((await kv.get(key)).value).toBe("second");
    });

    stored("runs one branch of a transaction", async (kv, prefix) => {
      const key = `${prefix}a`;
      const { revision } = await kv.put(key, "m");
      for (const [comparison, holds] of [
        [{ value: "m" }, true],
        [{ value: "z", operator: "<" }, true],
        [{ version: 0n }, false],
        [{ modRevision: revision, operator: "!=" }, false],
        [{ createRevision: 0n, operator: ">" }, true],
        [{ modRevision: revision - 1n }, false],
      ]) {
        expect((await kv.transaction({ compare: [{ key, ...comparison }] })).succeeded).toBe(holds);
      }
      const { results } = await kv.transaction({
        compare: [{ key, modRevision: revision }],
        success: [{ get: key }, { delete: key }, { get: key }, { put: `${prefix}b`, value: "" }],
      });
      expect(results).toEqual([{ entry: expect.objectContaining({ value: "m" }) }, { deleted: 1n }, {}, {}]);
    });
  }
}
