// The course of a run: rounds of faults, after each of which everything must work again.
import { setTimeout as sleep } from "node:timers/promises";
import { CLIENT_NAMES, Clients } from "./clients.js";
import type { Cluster } from "./cluster.js";
import { playRound } from "./faults.js";
import { checkHashes } from "./judge/hashes.js";
import { Judge } from "./judge/judge.js";
import { describeTrend, LEVEL_RUN_MIN_MS, trendsOf } from "./judge/level.js";
import { checkWork } from "./judge/work.js";
import type { Surroundings } from "./member.js";
import { keepSampling } from "./sampler.js";
import { scheduleOf } from "./schedule.js";
import { retry } from "./time.js";
import { Witness } from "./witness.js";

const PROGRESS_SPACING_MS = 60_000;
const CALM_MS = 500;

export async function play(surroundings: Surroundings, cluster: Cluster): Promise<void> {
  const { options, journal } = surroundings;
  const judge = new Judge(journal, CLIENT_NAMES);
  void keepSampling(surroundings, cluster, judge);
  await cluster.found();
  const witness = await Witness.connect(cluster.seats, journal, judge);
  void witness.watch();
  const writing = new AbortController();
  const ballast = witness.writeBallast(writing.signal);
  const clients = new Clients(surroundings, judge);
  for (const name of clients.names) judge.watches.begin(name, witness.fromRevision);
  clients.start(cluster.seats, witness.fromRevision);

  const recover = async (): Promise<void> => {
    const healedAtMs = journal.nowMs;
    await cluster.serving();
    await retry("the clients to work", options.patienceMs, () => {
      const idle = judge.idleSince(healedAtMs);
      if (idle.length > 0) throw new Error(idle.join(", "));
    });
    await witness.settle();
    if (options.program === "tenure") await checkIntegrity(surroundings, cluster);
    await sleep(CALM_MS);
  };
  await recover();

  const spared = options.durationMs >= LEVEL_RUN_MIN_MS ? ["a", "b"] : [];
  const endMs = journal.nowMs + options.durationMs;
  let progressAtMs = journal.nowMs + PROGRESS_SPACING_MS;
  for (const round of scheduleOf(options.seed, options.faults)) {
    if (journal.nowMs >= endMs || (journal.verdict === "illegal" && !options.keepGoing)) break;
    await playRound({ ...surroundings, cluster, clients, spared }, round);
    await recover();
    const { counts, nowMs, verdict } = journal;
    counts.rounds++;
    if (nowMs < progressAtMs) continue;
    progressAtMs += PROGRESS_SPACING_MS;
    console.error(
      `${Math.round(nowMs / 1000)} s: ${counts.rounds} rounds, ${counts.answered} operations, ${verdict} so far`,
    );
  }

  writing.abort();
  await Promise.all([clients.finish(), ballast]);
  await witness.settle();
  journal.report("equal hashes", await checkHashes(cluster.members, options.patienceMs));
  const trends = spared.flatMap((name) => trendsOf(name, journal.samples));
  for (const trend of trends) if (!trend.level) journal.report("level", describeTrend(trend));
  if (journal.verdict === "illegal") return;
  if (trends.length < 2 * spared.length)
    journal.doubt("level", "a member that was spared has too few samples");
  const shortfall = checkWork(journal);
  if (shortfall) journal.doubt("enough work", shortfall);
}

async function checkIntegrity({ journal, options }: Surroundings, cluster: Cluster): Promise<void> {
  for (const member of cluster.members) {
    const status = () => member.ask((contact) => contact.tenureStatus());
    const { quarantined, repairs, alarms } = (await retry("a status", options.patienceMs, status)).integrity;
    if (quarantined || repairs > 0 || alarms.length > 0)
      journal.report(
        "no quarantine",
        `${member.name} reports ${JSON.stringify({ quarantined, repairs, alarms })}`,
      );
  }
}
