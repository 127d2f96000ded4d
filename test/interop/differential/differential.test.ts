// TENURE_DIFFERENTIAL_SEEDS=100-400 runs other seeds, and TENURE_DIFFERENTIAL_SEEDS=123 replays one.
import { afterAll, describe, expect, test } from "vitest";
import { KV, Lease, Watch } from "../../../src/protocol/generated/etcd_pb.js";
import { againstEachEtcd, chosen, freshComparison, seeds, startPair } from "./pair.js";
import { Reach } from "./reach.js";
import { bytes } from "./requests.js";
import { Difference, runSeed } from "./run.js";
import { plain } from "./side.js";

againstEachEtcd(import.meta.url, (release) => {
  describe("random requests get the same answers from Tenure and etcd", () => {
    const reach = new Reach();
    let pair: Awaited<ReturnType<typeof startPair>> | undefined;
    afterAll(() => pair?.remove());

    test.each(seeds)("seed %i", async (seed) => {
      pair ??= await startPair(release);
      try {
        await runSeed(seed, pair, reach.observe);
      } catch (error) {
        // The stores may differ now, which would fail every later seed.
        await pair.remove();
        for (const { child, output } of pair.servers) {
          if (child.exitCode !== null)
            error.message += `\n${child.spawnfile} crashed:\n${output.slice(-4000)}`;
        }
        pair = undefined;
        throw error;
      }
    });

    if (!chosen || seeds.length >= 100) {
      test("the seeds reached every error and branch", () => {
        expect(new Reach().missed.length).toBeGreaterThan(100);
        expect(reach.missed).toEqual([]);
      });
    }
  });

  test("the comparison notices a different value, error, lease, event or revision", async () => {
    const comparison = await freshComparison(release);
    const key = bytes("a");
    await comparison.both("WatchCreate", {}, (side) => side.createWatch({ key }));
    await comparison.both("Put", {}, (side, index) =>
      side.call(KV.method.put, { key, value: bytes(`${index}`) }),
    );
    await expect(comparison.call(KV.method.range, { key })).rejects.toThrow(/scripted: Range \{ key: 'a' \}/);
    await expect(comparison.settle(false)).rejects.toThrow(Difference);

    await comparison.sides[0].call(Lease.method.leaseGrant, { ID: 1n, TTL: 600n });
    await expect(comparison.call(Lease.method.leaseLeases, {})).rejects.toThrow(Difference);
    await expect(comparison.call(KV.method.put, { key, lease: 1n })).rejects.toThrow(Difference);
    await expect(comparison.call(KV.method.range, { key: bytes("none") })).rejects.toThrow(Difference);
  });

  test("a store that was never written or compacted answers alike", async () => {
    const comparison = await freshComparison(release);
    const key = bytes("a");
    for (const revision of [-1n, 0n, 0n, 2n, 1n, 1n, 0n]) {
      await comparison.call(KV.method.range, { key, revision });
      await comparison.call(KV.method.compact, { revision });
    }
    expect(comparison.store).toEqual({ revision: 1n, compacted: 1n });
  });

  test("a progress request is answered alike", async () => {
    const comparison = await freshComparison(release);
    await comparison.both("WatchCreate", {}, (side) => side.createWatch({ key: bytes("a") }));
    await comparison.call(KV.method.put, { key: bytes("b") });
    expect((await comparison.both("Progress", {}, (side) => side.progress())).header.revision).toBe(2n);
  });

  test("large requests are refused alike, and large revisions are cut into fragments", async () => {
    const comparison = await freshComparison(release);
    const put = (key, size) => ({ key: bytes(key), value: Buffer.alloc(size, key) });
    const statuses = [];
    for (const size of [1536 * 1024 - 100, 1536 * 1024, 2048 * 1024]) {
      const request = put("big", size);
      const write = { success: [{ request: { case: "requestPut", value: request } }] };
      const read = {
        compare: [{ key: request.key, target: 3, targetUnion: { case: "value", value: request.value } }],
      };
      statuses.push((await comparison.call(KV.method.put, request)).status);
      statuses.push((await comparison.call(KV.method.txn, write)).status);
      statuses.push((await comparison.call(KV.method.txn, read)).status);
    }
    expect(statuses).toEqual([0, 0, 0, 3, 3, 0, 8, 8, 8]);

    const span = { key: bytes("f"), rangeEnd: bytes("g") };
    for (const key of ["f1", "f2", "f3", "f4", "f5"]) await comparison.call(KV.method.put, put(key, 900_000));
    for (const side of comparison.sides) {
      await side.createWatch({ ...span, prevKv: true, fragment: true });
      await side.createWatch({ ...span, prevKv: true });
    }
    await comparison.call(KV.method.deleteRange, span);
    const { fragmented, events } = await comparison.both("Fragments", span, async (side) => {
      const events = [[], []];
      const fragmented = [false, false];
      for (let open = 2; open > 0; ) {
        const response = plain(await side.watch.next());
        events[response.watchId].push(...response.events);
        if (response.fragment) fragmented[response.watchId] = true;
        else open--;
      }
      return { fragmented, events };
    });
    expect(fragmented).toEqual([true, false]);
    expect(events.map(({ length }) => length)).toEqual([5, 5]);
  });

  test("a lease that runs out deletes its keys alike, on a watch whose client has stopped sending", async () => {
    const comparison = await freshComparison(release);
    const { events } = await comparison.both("Expiry", {}, async (side) => {
      const watch = side.client.open(Watch.method.watch);
      const value = { key: bytes("a"), rangeEnd: bytes("z"), prevKv: true, filters: [0] };
      watch.send({ requestUnion: { case: "createRequest", value } });
      watch.stream.end();
      await watch.next();
      await side.call(Lease.method.leaseGrant, { ID: 1n, TTL: 3n });
      const success = ["c", "a", "b"].map((key) => ({
        request: { case: "requestPut", value: { key: bytes(key), lease: 1n } },
      }));
      await side.call(KV.method.txn, { success });
      return plain(await watch.next());
    });
    expect(events.map(({ kv }) => kv.key)).toEqual(["a", "b", "c"]);
  });
});
