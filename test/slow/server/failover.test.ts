import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../../../harness/until.js";
import { checkRegister } from "../../../sim/check/linearizability.js";
import { Dice } from "../../../sim/random.js";
import { Compare_CompareTarget, KV, Maintenance } from "../../../src/protocol/generated/etcd_pb.js";
import { dial } from "../../support/grpc.js";
import { call, leaderOf, MANY_STARTS, pair, started, statusOf } from "../../support/members.js";

const key = Buffer.from("register");

/** Sends one operation, and returns what its answer adds to it, or undefined if none came. */
async function perform(connection, { type, value, expected }) {
  if (type === "write") return (await connection.call(KV.method.put, pair(key, value))).response && {};
  if (type === "read") {
    const { response } = await connection.call(KV.method.range, { key });
    return response && { value: response.kvs[0] && String(Buffer.from(response.kvs[0].value)) };
  }
  const targetUnion = { case: "value", value: Buffer.from(expected) };
  const { response } = await connection.call(KV.method.txn, {
    compare: [{ key, target: Compare_CompareTarget.VALUE, targetUnion }],
    success: [{ request: { case: "requestPut", value: pair(key, value) } }],
  });
  return response && { succeeded: response.succeeded };
}

/** Two clients for each member read, write and swap one key, and record what they see. */
function startLoad(members) {
  const history = [];
  let running = true;
  const work = async (member, seed) => {
    const dice = new Dice(seed);
    let connection = dial(member.url);
    let expected = "unwritten";
    for (let count = 0; running; count++) {
      if (connection.session.closed || connection.session.destroyed) {
        connection = dial(member.url);
      }
      // It sends nothing while the member is down, or every try would count as an unknown outcome.
      if (connection.session.connecting) await sleep(20);
      else {
        const type = dice.pick(["read", "read", "write", "cas"]);
        const value = `${seed}/${count}`;
        const operation = { client: member.name, type, value, expected, invokedAt: performance.now() };
        const answer = await perform(connection, operation);
        history.push({ ...operation, ...answer, returnedAt: answer && performance.now() });
        expected = answer?.value ?? expected;
        await sleep(answer ? dice.integer(0, 5) : 50);
      }
    }
    connection.close();
  };
  const workers = [...members, ...members].map(work);
  onTestFinished(() => {
    running = false;
  });
  return {
    history,
    /** Waits until each of these members has acknowledged writes that began after now. */
    progress(through) {
      const sinceMs = performance.now();
      const isNew = (each) => each.type === "write" && each.returnedAt && each.invokedAt > sinceMs;
      const written = (name) => history.filter((each) => each.client === name && isNew(each)).length;
      return until(() => through.every(({ name }) => written(name) >= 3));
    },
    async stop() {
      running = false;
      await Promise.all(workers);
    },
  };
}

test("kills, freezes and restarts of any member keep a history linearizable", MANY_STARTS, async () => {
  const members = await started(3);
  const load = startLoad(members);
  await load.progress(members);
  for (const [harm, mend] of [
    ["kill", "start"],
    ["freeze", "thaw"],
  ]) {
    for (const leads of [true, false]) {
      const leader = await leaderOf(members);
      const victim = members.find((member) => (member === leader) === leads);
      await victim[harm]();
      await load.progress(members.filter((member) => member !== victim));
      await victim[mend]();
      await load.progress(members);
    }
  }
  await Promise.all(members.map((member) => member.kill()));
  await Promise.all(members.map((member) => member.start()));
  await load.progress(members);
  await load.stop();

  const { verdict, explanation } = checkRegister(load.history);
  expect(verdict, explanation).toBe("ok");
  // The history is dense enough to show a stale read.
  const reads = load.history.filter(({ type, returnedAt }) => type === "read" && returnedAt);
  reads.at(-1).value = reads[reads.length >> 1].value;
  expect(checkRegister(load.history).verdict).toBe("illegal");
});

test("MoveLeader and SIGTERM each hand over, and the others' clients see no failure", async () => {
  const members = await started(3);
  const first = await leaderOf(members);
  const [second, third] = members.filter((member) => member !== first);
  const load = startLoad([first, third]);
  await load.progress([first, third]);

  const targetID = BigInt(`0x${(await statusOf(second)).id}`);
  const move = (member, request) => call(member, Maintenance.method.moveLeader, request);
  expect(await move(third, { targetID })).toMatchObject({ status: 9, text: "etcdserver: not leader" });
  expect((await move(first, { targetID: 1n })).text).toBe("etcdserver: bad leader transferee");
  expect((await move(first, { targetID })).status).toBe(0);
  expect(await leaderOf(members)).toBe(second);

  const outputBefore = second.output.length;
  expect(await second.kill("SIGTERM")).toEqual([0, null]);
  expect(second.output.slice(outputBefore)).toMatch(/"follows a leader".*"stopped"/s);
  await load.progress([first, third]);
  await load.stop();
  expect(load.history.filter(({ returnedAt }) => returnedAt === undefined)).toEqual([]);
  expect(checkRegister(load.history).verdict).toBe("ok");
});
