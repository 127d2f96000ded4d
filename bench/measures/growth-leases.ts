import { setTimeout as sleep } from "node:timers/promises";
import type { ServerProcess } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { BATCH, GRANT, KEEP_ALIVE, RANGE, TXN } from "../../src/client/engines/etcd/methods.js";
import { BatchedMethod } from "../../src/protocol/generated/library_codec.js";
import { growthMeasure, holdFigure, longestHoldMs, secondsFor } from "../growth.js";
import { cpuMs, residentBytes } from "../machine.js";
import { check } from "../measure.js";
import { ask, leadershipOf, linkTo, under } from "../probe.js";

const PREFIX = "leased/";
const FULL = { ttlMs: 60_000, pacedMs: 10_000 };
const QUICK = { ttlMs: 4000, pacedMs: 500 };
const BATCH_LEASES = 100;
const BATCHES_IN_FLIGHT = 4;
/** As clients do. */
const RENEWALS_PER_TTL = 3;
const STEP_MS = 10;
const LIMIT_MS = 120_000;

export const GROWTH_LEASES = growthMeasure({
  name: "growth-leases",
  members: 3,
  things: "leases",
  usualSize: 10_000,
  quickSize: 16,
  figures: [
    { title: "granting them, each with a key", unit: "s" },
    { title: "the leader's CPU while each is renewed every 20 s", unit: "% of a core" },
    { title: "its resident memory", unit: "MB" },
    holdFigure("meanwhile"),
    { title: "renewing them all at once, after kill -9 of the leader", unit: "s" },
    holdFigure("meanwhile"),
    { title: "from the end of their TTL until all have expired", unit: "s" },
    holdFigure("meanwhile"),
  ],
  async job(members, count, quick) {
    const { ttlMs, pacedMs } = quick ? QUICK : FULL;
    const { leader } = await leadershipOf(members);
    const grantS = await secondsFor(() => grant(leader, count, ttlMs));

    const perMs = (count * RENEWALS_PER_TTL) / ttlMs;
    const beforeMs = cpuMs(leader);
    const pacedS = await secondsFor(() => renew(leader, perMs * pacedMs, perMs));
    const cpuShare = (cpuMs(leader) - beforeMs) / (10 * pacedS);
    const steady = [grantS, cpuShare, residentBytes(leader) / 1e6, await longestHoldMs(members)];

    await leader.kill();
    const survivors = members.filter((member) => member !== leader);
    const { leader: successor } = await leadershipOf(survivors);
    const sentMs = performance.now();
    await renew(successor, count, Infinity);
    const renewedMs = performance.now();
    const takeover = [(renewedMs - sentMs) / 1000, await longestHoldMs(survivors)];

    await sleep(Math.max(0, sentMs + 0.9 * ttlMs - performance.now()));
    const expired = async (): Promise<boolean> => {
      const kept = await leasedKeys(successor);
      check(kept === count || performance.now() > sentMs + ttlMs, `only ${kept} of ${count} leases lasted`);
      return kept === 0;
    };
    await until(expired, { what: "the leases to expire", limitMs: LIMIT_MS });
    const lateS = Math.max(0, performance.now() - renewedMs - ttlMs) / 1000;
    return [...steady, ...takeover, lateS, await longestHoldMs(survivors)];
  },
});

/** Their ids are 1 to `count`. */
async function grant(member: ServerProcess, count: number, ttlMs: number): Promise<void> {
  const link = linkTo(member);
  const TTL = BigInt(ttlMs / 1000);
  let granted = 0;
  const grantSome = async (): Promise<void> => {
    while (granted < count) {
      const leases = Array.from({ length: Math.min(BATCH_LEASES, count - granted) }, () => BigInt(++granted));
      const calls = leases.map((ID) => ({
        method: BatchedMethod.LEASE_GRANT,
        request: GRANT.encode({ ID, TTL }),
      }));
      const success = leases.map((lease) => ({
        request: { case: "requestPut" as const, value: { key: Buffer.from(PREFIX + lease), lease } },
      }));
      const limit = AbortSignal.timeout(LIMIT_MS);
      await link.call(BATCH, BATCH.encode({ calls }), limit);
      // It is refused if one of the leases was not granted.
      await link.call(TXN, TXN.encode({ success }), limit);
    }
  };
  await Promise.all(Array.from({ length: BATCHES_IN_FLIGHT }, grantSome)).finally(() => link.close());
}

/** Renews the first `count` leases, on one stream. */
export async function renew(member: ServerProcess, count: number, perMs: number): Promise<void> {
  const link = linkTo(member);
  let answered = 0;
  let fault: string | undefined;
  const stream = link.connection.stream(KEEP_ALIVE.path, {
    message(bytes) {
      const { ID, TTL } = KEEP_ALIVE.decode(bytes);
      if (ID !== BigInt(++answered) || TTL <= 0n) fault ??= `lease ${answered} was not renewed`;
    },
    end: (error) => (fault ??= `the renewals ended: ${error?.message}`),
  });
  try {
    const beganMs = performance.now();
    for (let sent = 0; sent < count; await sleep(STEP_MS)) {
      const due = Math.min(count, (performance.now() - beganMs + 1) * perMs);
      while (sent < due) stream.send(KEEP_ALIVE.encode({ ID: BigInt(++sent) }));
    }
    await until(() => fault ?? answered >= count, { what: "the answers to the renewals" });
    check(!fault, fault ?? "");
  } finally {
    link.close();
  }
}

async function leasedKeys(member: ServerProcess): Promise<number> {
  return Number((await ask(member, RANGE, { ...under(PREFIX), countOnly: true })).count);
}
