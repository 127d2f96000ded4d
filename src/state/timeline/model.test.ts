import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { Ending, Layout } from "../../protocol/generated/timeline_pb.js";
import { change, scrubHashOf, sessionId, transaction } from "../consul/consul.fixture.js";
import { compact, grant, load, operation, outcome, put, remove, txn } from "../state.fixture.js";
import { State } from "../state.js";

const NAMES = ["a", "a/b", "a/1", ""];
const LEASES = [1n, 2n, 26n, -3n];
const CONSUL_KEYS = ["a", "a/.lock", "b/.lock"];

function randomOperation(dice, state, index) {
  const lease = () => dice.pick(LEASES);
  const keyOf = (id) => `${dice.pick(NAMES)}/${id.toString(16)}`;
  const join = (id = lease()) => put(keyOf(id), `v${index}`, { lease: dice.pick([id, id, id, 0n, lease()]) });
  const verdict = (id) => ({ id, renewedIndex: BigInt(state.lease(id)?.renewedIndex ?? 0) });
  const sessions = state.consul.tables.sessions.valuesUnder().map(({ id }) => id);
  const session = () => dice.pick([...sessions, sessionId(0)]);
  const step = () => {
    const verb = dice.pick(["LOCK", "LOCK", "LOCK", "UNLOCK", "SET", "DELETE"]);
    return { verb, key: dice.pick(CONSUL_KEYS), value: `v${index}`, session: session() };
  };
  const timer = state.consul.tables.timers.get(session());
  return dice.pick([
    ...Array(6).fill(() => join()),
    ...Array(3).fill(() => grant(lease())),
    ...Array(3).fill(() => transaction(step())),
    () => txn(join(1n), join(2n)),
    () => txn(remove(keyOf(1n)), join(2n)),
    () => (dice.chance(0.2) ? remove("a/", "a0") : remove(keyOf(lease()))),
    () => operation("revokeLease", { id: lease() }),
    () => operation("expireLeases", { leases: [verdict(lease()), verdict(lease())] }),
    () => compact(state.revision),
    () => change("createSession", { id: sessionId(index), lifetimeMs: 1, deletesKeys: dice.chance(0.5) }),
    () =>
      dice.chance(0.5)
        ? change("destroySession", session())
        : change("verdicts", { verdicts: [{ timer: timer?.id, startedAt: BigInt(timer?.startedAt ?? 0) }] }),
  ])();
}

/** Each name's contenders in order, found by reading every key. */
function queuesIn(state) {
  const queues = new Map();
  const add = (claim) => {
    const lock = `${claim.layout} ${claim.name}`;
    queues.set(lock, [...(queues.get(lock) ?? []), claim]);
  };
  const oldestFirst = [...state.freeze().live].sort((a, b) => a.createRevision - b.createRevision);
  for (const { key, value, lease, createRevision: token } of oldestFirst) {
    const [, name, owner] = /^(.*)\/(.*)$/.exec(key);
    if (lease !== 0n && owner === lease.toString(16))
      add({ layout: Layout.QUEUE, name, owner, value, token, key });
  }
  for (const {
    key,
    value,
    session: owner,
    createIndex,
    lockIndex,
  } of state.consul.tables.pairs.valuesUnder()) {
    const name = key.replace("/.lock", "");
    const layout = name === key ? Layout.PLAIN_KEY : Layout.LOCK_KEY;
    if (owner) add({ layout, name, owner, value, token: createIndex + lockIndex - 1, key });
  }
  return queues;
}

function endingOf(state, { case: kind, value }, { layout, key, owner }) {
  if (kind === "expireLeases" || value.change?.case === "verdicts") return Ending.EXPIRED;
  if (kind === "revokeLease" || value.change?.case === "destroySession") return Ending.REVOKED;
  if (layout !== Layout.QUEUE) return state.consul.tables.pairs.get(key) ? Ending.RELEASED : Ending.DELETED;
  const entry = [...state.freeze().live].find((each) => each.key === key);
  if (entry === undefined) return Ending.DELETED;
  return entry.lease.toString(16) === owner ? Ending.DISPLACED : Ending.DETACHED;
}

const shown = ({ layout, name, owner, value, token, beganMs, endedMs, ending }) =>
  [layout, name, owner, value, token, beganMs, endedMs, ending].join();

test.each([1, 2])(
  "records what a reader of every key sees, and so does a reloaded twin (seed %i)",
  (seed) => {
    const [dice, state] = [new Dice(seed), new State()];
    const [held, all] = [new Map(), []];
    let [twin, nowMs] = [new State(), 1_000_000];
    for (let index = 1; index <= 1000; index++) {
      const stepMs = dice.pick([0, 1, 900, -700]);
      nowMs += stepMs;
      const next = {
        ...randomOperation(dice, state, index),
        timeMs: stepMs || index === 1 ? BigInt(nowMs) : 0n,
      };
      for (const each of [state, twin]) outcome(() => each.apply(index, next));
      if (dice.chance(0.02)) twin = load(twin.snapshot());

      const queues = queuesIn(state);
      for (const [lock, tenure] of held) {
        const [first] = queues.get(lock) ?? [];
        if (first?.owner === tenure.owner && (tenure.layout !== Layout.QUEUE || first.token === tenure.token))
          continue;
        Object.assign(tenure, {
          endedMs: Math.max(nowMs, tenure.beganMs),
          ending: endingOf(state, next, tenure),
        });
        held.delete(lock);
      }
      for (const [lock, [first]] of queues) {
        if (held.has(lock)) continue;
        held.set(lock, { ...first, beganMs: nowMs, endedMs: 0, ending: Ending.NOT_YET });
        all.push(held.get(lock));
      }
      const indexed = [...state.timeline.freeze().contenders].map(({ name, owner, value }) =>
        [name, owner, value].join(),
      );
      const queued = NAMES.toSorted().map((name) => queues.get(`${Layout.QUEUE} ${name}`) ?? []);
      expect([indexed, NAMES.toSorted().map((name) => state.timeline.queues.lengthOf(name))].join(";")).toBe(
        [
          queued.flat().map(({ name, owner, value }) => [name, owner, value].join()),
          queued.map(({ length }) => length),
        ].join(";"),
      );
    }

    expect([...state.timeline.tenuresBefore(Infinity)].map(shown).sort()).toEqual(all.map(shown).sort());
    expect(new Set(all.map(({ ending }) => ending)).size).toBe(Ending.DISPLACED + 1);
    expect([twin.digest, scrubHashOf(twin), twin.liveBytes]).toEqual([
      state.digest,
      scrubHashOf(state),
      state.liveBytes,
    ]);
  },
);
