import { WAIT_MAX_MS } from "../../src/member/writes/admission/admission.js";
import { begin, consulIn } from "./consul.fixture.js";
import { beginPut, every, track } from "./scenario.fixture.js";

export const DISK_BYTES_PER_SECOND = 2_000_000;
export const FLOOD_MS = 4000;

export function slowDisks(world) {
  for (const { disk } of world.machines)
    Object.assign(disk, { bytesPerSecond: DISK_BYTES_PER_SECOND, syncLatencyMs: 20 });
}

/** Offers ten times what the disks can take, through every member in turn and through the holder's own client. */
export async function flood(world, valueBytes, { durationMs = FLOOD_MS, ttl = 3000, slow = slowDisks } = {}) {
  const { term } = (await world.leader()).member;
  const [follower] = world.others(await world.leader());
  const { client } = await world.connect("holder");
  const lock = await world.settle(client.lock("l", { ttl }));
  const session = await consulIn(world).session({ TTL: "10s" });
  slow(world);

  const value = "x".repeat(valueBytes);
  const [writes, renewals] = [[], []];
  const timed = (list, promise) => {
    const call = Object.assign(track(promise), { startMs: world.time.nowMs, ms: Infinity });
    void promise.catch(() => {}).then(() => (call.ms = world.time.nowMs - call.startMs));
    list.push(call);
  };
  const stops = [
    every(world, (100 * valueBytes) / DISK_BYTES_PER_SECOND, () =>
      timed(writes, beginPut(world.machines[writes.length % 3], `k${writes.length}`, value)),
    ),
    every(world, 250, () => {
      void client.kv.put("own", value).catch(() => {});
      const { done } = begin(world, follower, `PUT session/renew/${session}`);
      timed(
        renewals,
        done.then(({ status }) => status === 200 || Promise.reject(status)),
      );
    }),
  ];
  await world.advance(durationMs);
  for (const stop of stops) stop();
  await world.advance(WAIT_MAX_MS + 1000 + 6 * follower.member.raft.distanceMs);
  const elections = Math.max(...world.machines.map(({ member }) => member.term)) - term;
  return { held: lock.held, elections, writes, renewals };
}

export const having = (calls, outcome) => calls.filter((call) => call.outcome === outcome);
