// npm run demo. Each line is printed once what it tells has been seen to happen.

import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "tenure";
import { check } from "../build/bench/measure.js";
import { leadershipOf } from "../build/bench/probe.js";
import { cleanUpOnExit } from "../build/harness/directory.js";
import { startCluster } from "../build/harness/servers.js";
import { until } from "../build/harness/until.js";
import { formatDuration } from "../build/src/base/duration.js";
import { Contender } from "./cast.js";

const TTL_MS = 3000;

const heading = (text) => console.log(`\n${text}`);
const say = (text) => console.log(`  ${(performance.now() / 1000).toFixed(1).padStart(5)} s  ${text}`);
const between = (fromMs, toMs = performance.now()) => formatDuration(toMs - fromMs);

/** Waits for one of these contenders to win, with a token above the last holder's. */
async function winnerAmong(contenders, lastToken = 0n) {
  const hasWon = (contender) => contender.reported(["elected"]);
  const contender = await until(() => contenders.find(hasWon), { what: "a contender to be elected" });
  const { token, atMs } = hasWon(contender);
  check(contenders.filter(hasWon).length === 1, "two contenders were elected");
  check(token > lastToken, `token ${token} came after token ${lastToken}`);
  return {
    contender,
    id: contender.id,
    token,
    atMs,
    rivals: contenders.filter((each) => each !== contender),
  };
}

async function writeAs({ contender, id, token }, value) {
  const outcome = await contender.write(value);
  check(outcome.type === "written", `${id} could not write: ${outcome.message}`);
  check(outcome.token === token, `${id} wrote with token ${outcome.token}, not ${token}`);
  say(`${id} writes "${value}" with token ${token}: accepted at revision ${outcome.revision}`);
}

async function elect(members) {
  const ids = ["web-1", "web-2", "web-3"];
  const contenders = await Promise.all(ids.map((id) => Contender.start(id, members, TTL_MS)));
  const named = contenders.map(({ id, child }) => `${id} (pid ${child.pid})`);
  say(`${named.join(", ")} campaign, with leases of ${formatDuration(TTL_MS)}`);
  const holder = await winnerAmong(contenders);
  await Promise.all(holder.rivals.map((rival) => rival.awaitReport(["following"])));
  say(`${holder.id} is elected with token ${holder.token}, and the other two stand by`);
  await writeAs(holder, "first");
  return holder;
}

async function killHolder(holder) {
  const killedMs = performance.now();
  holder.contender.child.kill("SIGKILL");
  say(`kill -9 ${holder.id}`);
  const next = await winnerAmong(holder.rivals, holder.token);
  check(next.atMs > killedMs, `${next.id} was elected while ${holder.id} lived`);
  say(
    `its lease runs out: ${next.id} is elected ${between(killedMs, next.atMs)} later, with token ${next.token}`,
  );
  await writeAs(next, "second");
  return next;
}

async function killRaftLeader(members, holder) {
  const { leader } = await leadershipOf(members);
  const killedMs = performance.now();
  say(`kill -9 member ${leader.name}`);
  await leader.kill();
  const next = await leadershipOf(members.filter((member) => member !== leader));
  say(`member ${next.leader.name} leads ${between(killedMs)} later, in term ${next.term}`);
  // Only renewals through the new leader can carry the tenure past a whole lease.
  await sleep(Math.max(0, killedMs + TTL_MS - performance.now()));
  check(!holder.contender.reported(["ended"]), `${holder.id} lost its tenure`);
  check(!holder.rivals.some((rival) => rival.reported(["elected"])), "another contender was elected");
  say(`a whole lease later, ${holder.id} has kept its tenure`);
  await writeAs(holder, "third");
}

async function delayWrite(endpoints, holder) {
  const { contender, id, token } = holder;
  const heldMs = performance.now();
  contender.route.hold();
  const stale = contender.write("stale");
  await until(() => contender.route.holds("stale"), { what: `the write of ${id} to leave it` });
  say(`${id} sends "stale" with token ${token}; the network holds it up, and its renewals too`);

  const ended = await contender.awaitReport(["ended"]);
  say(`${id} cannot renew, and ends its tenure ${between(heldMs, ended.atMs)} later`);
  const next = await winnerAmong(holder.rivals, token);
  say(`${next.id} is elected with token ${next.token}`);
  await writeAs(next, "fresh");

  check(!contender.reported(["written", "failed"], heldMs), `${id} had an outcome before its write arrived`);
  contender.route.deliver();
  say(`the write of ${id} reaches the store, ${between(heldMs)} late`);
  const outcome = await stale;
  check(
    outcome.name === "TenureEndedError",
    `the stale write was not refused: ${outcome.message ?? "accepted"}`,
  );
  say(`the store refuses it, because tenure ${token} is over; ${id} gets a ${outcome.name}`);

  const client = await connect(endpoints);
  const { value, version } = await client.kv.get("report");
  await client.close();
  check(value === "fresh" && version === 4n, `the key holds "${value}" after ${version} writes`);
  say(`the key still holds "${value}"`);
}

async function main() {
  heading("1. Three members, and three processes that want to be the scheduler");
  const { members, endpoints } = await startCluster("tenure", 3);
  for (const { name, url, child } of members) say(`member ${name} (pid ${child.pid}) serves at ${url}`);
  const { leader, term } = await leadershipOf(members);
  say(`member ${leader.name} is the Raft leader, in term ${term}`);
  const first = await elect(members);

  heading("2. The elected process dies");
  const second = await killHolder(first);

  heading("3. The Raft leader dies");
  await killRaftLeader(members, second);

  heading("4. A write arrives after its sender has been replaced");
  await delayWrite(endpoints, second);

  heading("Every token was greater than the last, and the stale write changed nothing.");
}

cleanUpOnExit();
try {
  await main();
} catch (error) {
  console.error(`\nThe demo failed: ${error.message}`);
  process.exitCode = 1;
}
// The exit handlers end every process and delete the data.
process.exit();
