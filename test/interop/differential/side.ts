// One of the two servers, and its answers in a form that can be compared.
import { expect } from "vitest";
import { KV, Lease, Watch } from "../../../src/protocol/generated/etcd_pb.js";
import { dial } from "../../support/grpc.js";
import { bytes } from "./requests.js";

const SENTINEL = bytes("sentinel");
/** Far from the ids that the random requests use. */
const SENTINEL_WATCH = 1_000_000n;
const PROGRESS = -1n;

/** A message as plain data. Cluster id, member id and term must differ, so only their presence is kept. */
export function plain(value) {
  if (value instanceof Uint8Array) return Buffer.from(value).toString("latin1");
  if (Array.isArray(value)) return value.map(plain);
  if (typeof value !== "object") return value;
  const { $typeName, ...fields } = value;
  if ($typeName === "etcdserverpb.ResponseHeader") {
    const { revision, clusterId, memberId, raftTerm } = fields;
    return { revision, has: [clusterId, memberId, raftTerm].map((id) => id !== 0n) };
  }
  const present = Object.entries(fields).filter(([, field]) => field !== undefined);
  return Object.fromEntries(present.map(([name, field]) => [name, plain(field)]));
}

/**
 * A bug in etcd 3.4: a watch from the compact revision misses that revision's deletes, and any put that
 * they undid. Tenure sends them, and its own tests check that.
 */
function withoutLostDeletes(seen, compacted) {
  const deletes = ({ type, kv }, key) => type === 1 && kv.modRevision === compacted && kv.key === key;
  return seen.filter(({ kv }, index) => !seen.slice(index).some((later) => deletes(later, kv?.key)));
}

export class Side {
  #sentinelWatch = SENTINEL_WATCH;
  #seen = {};

  constructor(url) {
    this.url = url;
    this.client = dial(url);
    this.keepAlive = this.client.open(Lease.method.leaseKeepAlive);
    this.watch = this.client.open(Watch.method.watch);
  }

  async call(rpc, request, metadata = {}) {
    const answer = plain(await this.client.call(rpc, request, metadata));
    const { status, response } = answer;
    if (status === undefined) throw new Error("the call ended with no status");
    // etcd lists a lease's keys in the order of a hash map, and leases by their deadlines.
    response?.keys?.sort();
    response?.leases?.sort((a, b) => (a.ID < b.ID ? -1 : 1));
    // The time left depends on when each server is asked.
    if (response?.grantedTTL > 0n) {
      const usedSeconds = response.grantedTTL - response.TTL;
      if (usedSeconds >= 0n && usedSeconds < 600n) response.TTL = "a little under the granted TTL";
    }
    return answer;
  }

  /** Sends the renewals together, so that their order is tested too. */
  async renew(leases) {
    for (const ID of leases) this.keepAlive.send({ ID });
    const answers = [];
    while (answers.length < leases.length) answers.push(plain(await this.keepAlive.next()));
    return answers;
  }

  async createWatch(value) {
    this.#request("createRequest", value);
    return this.#readUntil((response) => response.created);
  }

  /** An unknown id gets no answer, so this waits for none; `settle` collects it. */
  cancelWatch(watchId) {
    this.#request("cancelRequest", { watchId });
  }

  /**
   * Waits until the watches have been told everything so far, and returns what each was told since the
   * last time. A progress request is no use: 3.4 lets its answer overtake events, and 3.5 may give none. So a
   * sentinel key is written and awaited first, behind which etcd has queued all earlier events. After
   * `catchingUp`, the sentinel's watch starts in the past too, and is served with the others that do.
   */
  async settle(catchingUp, compacted) {
    const watchId = this.#sentinelWatch++;
    const write = async () => (await this.client.call(KV.method.put, { key: SENTINEL })).response.header;
    const arrival = () => this.#readUntil((each) => each.watchId === watchId && each.events.length > 0);
    const startRevision = catchingUp ? (await write()).revision : 0n;
    await this.createWatch({ key: SENTINEL, watchId, startRevision });
    if (catchingUp) await arrival();
    await write();
    await arrival();
    this.#request("cancelRequest", { watchId });
    const response = await this.#readUntil((each) => each.watchId === watchId && each.canceled);
    const told = Object.entries(this.#seen).map(([id, seen]) => [id, withoutLostDeletes(seen, compacted)]);
    const watches = Object.fromEntries(told.filter(([, seen]) => seen.length > 0));
    this.#seen = {};
    return { response, watches };
  }

  #request(kind, value) {
    this.watch.send({ requestUnion: { case: kind, value } });
  }

  progress() {
    this.#request("progressRequest", {});
    return this.#readUntil((response) => response.watchId === PROGRESS && !response.created);
  }

  async #readUntil(wanted) {
    for (;;) {
      const response = plain(await this.watch.next());
      this.#note(response);
      if (wanted(response)) return response;
    }
  }

  /** How events are batched is the server's choice, as long as each revision stays in one response. */
  #note(response) {
    const { watchId, events, canceled, created, header } = response;
    if (created || watchId === PROGRESS || watchId >= SENTINEL_WATCH) return;
    // When a progress notice comes is the server's choice too.
    if (!canceled && events.length === 0) return;
    this.#seen[watchId] ??= [];
    const seen = this.#seen[watchId];
    if (canceled) {
      seen.push(response);
      return;
    }
    expect(header.revision).toBeGreaterThanOrEqual(events.at(-1).kv.modRevision);
    expect(events[0].kv.modRevision).toBeGreaterThan(seen.at(-1)?.kv?.modRevision ?? 0n);
    // The last sentinel may reach other watches just after its own.
    seen.push(...events.filter(({ kv }) => kv.key !== plain(SENTINEL)));
  }
}
