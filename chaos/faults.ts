// Carries out one fault, from its start until it has been undone.
import { setTimeout as sleep } from "node:timers/promises";
import { Dice } from "../sim/random.js";
import type { Clients } from "./clients.js";
import type { Cluster } from "./cluster.js";
import type { Member, Surroundings } from "./member.js";
import type { Cut } from "./network.js";
import { changesMembers, type Fault, type FaultKind, shuffled } from "./schedule.js";

export interface Stage extends Surroundings {
  readonly cluster: Cluster;
  readonly clients: Clients;
  /** These members keep their processes, so that no restart hides a leak. */
  readonly spared: readonly string[];
}

interface Strike extends Stage, Fault {
  readonly dice: Dice;
  /** The members, the likeliest victim first. */
  readonly ranked: readonly Member[];
  /** Resolves when the round's other faults are over. */
  readonly calm: Promise<unknown>;
}

const STRIKES: Record<FaultKind, (strike: Strike) => Promise<unknown>> = {
  split(strike) {
    const few = minority(strike);
    return partition(
      strike,
      few,
      `${few.join(" ")} cut off`,
      (from, to) => few.includes(from) !== few.includes(to),
    );
  },
  "one-way"(strike) {
    const few = minority(strike);
    const deaf = strike.dice.chance(0.5);
    const text = `${few.join(" ")} can ${deaf ? "send but not hear" : "hear but not send"}`;
    return partition(
      strike,
      few,
      text,
      (from, to) => few.includes(to) === deaf && few.includes(from) !== deaf,
    );
  },
  bridge(strike) {
    const few = minority(strike, 2);
    const bridge = strike.ranked[2]?.name;
    const stops = (from: string, to: string) =>
      from !== bridge && to !== bridge && few.includes(from) !== few.includes(to);
    return partition(strike, few, `${few.join(" ")} cut off from all but ${bridge}`, stops);
  },
  kill: (strike) => restart(strike, strike.dice.pick([1, 1, 1, 2, 3, 5]), "SIGKILL"),
  stop: (strike) => restart(strike, 1, "SIGTERM"),
  freeze: (strike) =>
    seize(strike, strike.ranked, strike.dice.pick([1, 1, 2, 3]), "frozen", async ({ server }) => {
      server.freeze();
      await sleep(strike.lastsMs);
      server.thaw();
    }),
  "freeze-holder": ({ clients, dice }) => clients.freezeHolder(dice),
  wipe: (strike) =>
    retire(strike, "killed, wiped, removed and added again", async (member) => {
      await member.stop("SIGKILL");
      member.server.directory.remove();
      await strike.cluster.remove(member);
      await strike.cluster.add(member.seat, strike.calm);
    }),
  async replace(strike) {
    const { cluster, journal, calm } = strike;
    const seat = cluster.freeSeat;
    await journal.during([seat.own.name], "replace", `${seat.own.name} added`, () => cluster.add(seat, calm));
    await retire(strike, "removed while it runs", (member) => cluster.remove(member));
  },
};

export async function playRound(stage: Stage, round: readonly Fault[]): Promise<void> {
  const play = async (fault: Fault, calm: Promise<unknown>): Promise<void> => {
    await sleep(fault.afterMs);
    const leader = fault.atLeader ? (await stage.cluster.leader())?.member : undefined;
    const dice = new Dice(fault.seed);
    const ranked = shuffled(dice.fork(), stage.cluster.members).sort(
      (a, b) => +(b === leader) - +(a === leader),
    );
    const { faults, struck } = stage.journal;
    const before = faults.length;
    await STRIKES[fault.kind]({ ...stage, ...fault, dice, ranked, calm });
    // Other faults may have had all its victims.
    if (faults.slice(before).some(({ kind }) => kind === fault.kind))
      struck.set(fault.kind, (struck.get(fault.kind) ?? 0) + 1);
  };
  const others = round.filter(({ kind }) => !changesMembers(kind));
  const calm = Promise.all(others.map((fault) => play(fault, Promise.resolve())));
  await Promise.all([
    calm,
    ...round.filter(({ kind }) => changesMembers(kind)).map((fault) => play(fault, calm)),
  ]);
}

/** One or two members, and the clients that go with them. */
function minority({ dice, ranked, clients }: Strike, size = dice.integer(1, 2)): string[] {
  const members = ranked.slice(0, size).map(({ name }) => name);
  return [...members, ...shuffled(dice, clients.names).slice(0, dice.integer(0, 2))];
}

function partition(strike: Strike, few: string[], text: string, stops: Cut["stops"]): Promise<void> {
  const { journal, network, dice, kind, lastsMs } = strike;
  // A reset ends both directions.
  const resets = dice.chance(0.35) && kind !== "one-way";
  const deliver = dice.chance(0.6);
  const how = resets ? "by resets" : `in silence; held bytes ${deliver ? "arrive late" : "are lost"}`;
  return journal.during(few, kind, `${text}, ${how}`, async () => {
    const heal = network.cut({ stops, resets });
    await sleep(lastsMs);
    heal(deliver);
  });
}

function mortal({ ranked, spared }: Strike): Member[] {
  return ranked.filter(({ name }) => !spared.includes(name));
}

function restart(strike: Strike, count: number, signal: NodeJS.Signals): Promise<unknown> {
  return seize(strike, mortal(strike), count, `got ${signal}`, async (member) => {
    await member.stop(signal);
    await sleep(strike.lastsMs);
    await member.start();
  });
}

async function retire(
  strike: Strike,
  text: string,
  act: (member: Member) => Promise<unknown>,
): Promise<void> {
  if (mortal(strike).every(({ busy }) => busy)) await strike.calm;
  await seize(strike, mortal(strike), 1, text, act);
}

/** Acts on the first `count` candidates that no other fault has. */
function seize(
  { journal, kind }: Strike,
  candidates: readonly Member[],
  count: number,
  text: string,
  act: (member: Member) => Promise<unknown>,
): Promise<unknown> {
  const victims = candidates.filter(({ busy, running }) => running && !busy).slice(0, count);
  return Promise.all(
    victims.map(async (member) => {
      member.busy = true;
      await journal.during([member.name], kind, `${member.name} ${text}`, () => act(member));
      member.busy = false;
    }),
  );
}
