// Sends the same requests to two servers, and fails at the first answer that differs.
import { inspect, isDeepStrictEqual } from "node:util";
import { Dice } from "../../../sim/random.js";
import { KV, Lease } from "../../../src/protocol/generated/etcd_pb.js";
import { bytes, Requests } from "./requests.js";
import { plain, Side } from "./side.js";

const STEPS = 250;
const EVERYTHING = { key: bytes("\0"), rangeEnd: bytes("\0") };

const show = (value) =>
  inspect(value, { depth: null, maxArrayLength: 200, maxStringLength: 60, breakLength: 160 });

export class Difference extends Error {}

export class Comparison {
  store = { revision: 1n, compacted: 0n };

  /** `observe` is shown each request with the answer that both servers gave. */
  constructor(title, { urls, isCurrent }, observe = () => {}) {
    this.title = title;
    this.isCurrent = isCurrent;
    this.sides = urls.map((url) => new Side(url));
    this.observe = observe;
  }

  async both(name, request, ask) {
    const step = () => `${this.title}: ${name} ${show(plain(request))} at ${show(this.store)}`;
    const [ours, etcds] = await Promise.all(this.sides.map(ask)).catch((cause) => {
      throw new Error(step(), { cause });
    });
    if (!isDeepStrictEqual(ours, etcds)) {
      throw Object.assign(new Difference(step()), { actual: ours, expected: etcds, showDiff: true });
    }
    this.observe(name, request, ours);
    const revision = ours?.response?.header.revision;
    if (revision > this.store.revision) this.store.revision = revision;
    return ours;
  }

  async call(rpc, request) {
    const answer = await this.both(rpc.name, request, (side) => side.call(rpc, request));
    if (rpc === KV.method.compact && answer.status === 0) this.store.compacted = request.revision;
    return answer;
  }

  settle(catchingUp, after = {}) {
    return this.both("Events", after, (side) =>
      side.settle(catchingUp, this.isCurrent ? undefined : this.store.compacted),
    );
  }

  close() {
    for (const side of this.sides) side.client.close();
  }
}

/** Runs one seed. It empties both stores first, so a seed replays alone, with its revisions shifted. */
export async function runSeed(seed, pair, observe) {
  const comparison = new Comparison(`seed ${seed}`, pair, observe);
  const requests = new Requests(new Dice(seed), comparison.store);
  try {
    await empty(comparison);
    for (let step = 0; step < STEPS; step++) {
      await requests.weighted([
        [88, () => comparison.call(...requests.unary())],
        [4, () => createWatch(comparison, requests.createWatch())],
        [1.5, () => cancelWatch(comparison, requests.watchId())],
        [2, () => compact(comparison, requests.compact())],
        [
          3,
          () =>
            renew(
              comparison,
              requests.list(6, () => requests.lease()),
            ),
        ],
        [1, () => passingLease(comparison, requests.dice)],
      ]);
    }
    await comparison.settle(false);
    await comparison.call(KV.method.range, EVERYTHING);
  } finally {
    comparison.close();
  }
}

async function empty(comparison) {
  await comparison.call(KV.method.deleteRange, EVERYTHING);
  const { response } = await comparison.call(Lease.method.leaseLeases, {});
  for (const { ID } of response.leases) await comparison.call(Lease.method.leaseRevoke, { ID });
  await comparison.settle(false);
  await comparison.call(KV.method.compact, { revision: comparison.store.revision, physical: true });
}

async function createWatch(comparison, request) {
  // etcd 3.4 takes such a watch, and later releases refuse it.
  if (request.startRevision < 0n && !comparison.isCurrent) return;
  await comparison.both("WatchCreate", request, (side) => side.createWatch(request));
  if (request.startRevision) await comparison.settle(true, request);
}

// A cancel or a compaction takes away whatever a watch has not yet been sent, so both settle first.
async function cancelWatch(comparison, watchId) {
  await comparison.settle(false);
  await comparison.both("WatchCancel", { watchId }, (side) => side.cancelWatch(watchId));
  await comparison.settle(false, { watchId });
}

async function compact(comparison, request) {
  await comparison.settle(false);
  await comparison.call(KV.method.compact, request);
}

function renew(comparison, leases) {
  return comparison.both("LeaseKeepAlive", { leases }, (side) => side.renew(leases));
}

/** A lease that cannot stay, because the server picks its id or it may end at any moment. */
function passingLease(comparison, dice) {
  const request = { ID: dice.pick([0n, 77n]), TTL: dice.pick([-5n, 0n, 1n, 2n, 3n]) };
  return comparison.both("PassingLease", request, async (side) => {
    const answer = await side.call(Lease.method.leaseGrant, request);
    const { ID } = answer.response;
    await side.call(Lease.method.leaseRevoke, { ID });
    if (request.ID === 0n && ID > 0n) answer.response.ID = "drawn";
    return answer;
  });
}
