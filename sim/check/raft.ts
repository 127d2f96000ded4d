import type { Entry, Position, Write } from "../../src/raft/durable.js";
import type { Log } from "../../src/raft/log.js";
import type { Outgoing } from "../../src/raft/raft.js";
import type { Run } from "../machine.js";
import type { Observer } from "../observer.js";
import type { World } from "../world.js";
import { majorityOf, votersOf } from "./membership.js";

const EVERYTHING = Number.POSITIVE_INFINITY;

/** The safety properties of Raft's paper, and the promises about disks that they rest on. Fills the ledger. */
export class RaftChecker implements Observer {
  readonly #leaders = new Map<number, Run>();
  /** By voter and term. */
  readonly #votes = new Map<string, bigint>();
  /** By index and term. */
  readonly #entries = new Map<string, { readonly entry: Entry; readonly previousTerm: number | undefined }>();

  /** By member. One that was wiped or removed stays, as what it stored counted at the time. */
  readonly #lastRuns = new Map<bigint, Run>();

  /** By member: the runs whose logs damage has taken. Their acknowledgements still count. */
  readonly #robbed = new Map<bigint, Run[]>();

  constructor(private readonly world: World) {}

  started(run: Run): void {
    const { machine, member, disk } = run;
    if (member.formed) this.#lastRuns.set(member.id, run);
    if (machine.lastRun?.disk !== disk) return;
    const [before, after] = [machine.lastRun.member.raft.log, member.raft.log];
    const durable = before.positionAt(before.durableIndex);
    if (member.raft.incomplete && !disk.damaged)
      this.world.fail("durability", `${machine.name} lost its log, though nothing was wrong with its files`);
    const { incomplete, lossTerm } = machine.lastRun.member.raft;
    if (incomplete && member.raft.lossTerm < lossTerm)
      this.world.fail("durability", `${machine.name} has forgotten that it lost its log`);
    if (member.raft.incomplete) {
      this.#robbed.set(member.id, [...(this.#robbed.get(member.id) ?? []), machine.lastRun]);
      return;
    }
    // A leader's snapshot voids a log that disagrees with it, and is stored before the member knows.
    if (covers(after, durable) || !covers(before, after.base)) return;
    this.world.fail(
      "durability",
      `${machine.name} had entry ${spell(durable)} on disk, and restarted without it`,
    );
  }

  writing(run: Run, { entries }: Write): void {
    const { machine, member } = run;
    // A leader writes before it speaks, and a second one in a term is the cause of the logs' difference.
    if (member.raft.leadership) this.#leads(run);
    for (const entry of entries) {
      const previousTerm = member.raft.log.termAt(entry.index - 1);
      const known = this.#entries.get(spell(entry));
      if (known === undefined) this.#entries.set(spell(entry), { entry, previousTerm });
      else if (!same(known.entry, entry) || known.previousTerm !== previousTerm) {
        this.world.fail(
          "log matching",
          `${machine.name}'s log differs from another that holds ${spell(entry)}`,
        );
      }
    }
  }

  turned(run: Run, messages: readonly Outgoing[]): void {
    if (run.member.formed) this.#lastRuns.set(run.member.id, run);
    if (run.member.raft.leadership) this.#leads(run);
    for (const { to, message } of messages) {
      if (message.type === "voteRequest" || (message.type === "voteReply" && message.granted))
        this.#mustBeWhole(run);
      if (message.type === "voteReply" && message.granted && !message.pre) this.#voted(run, message.term, to);
      if (message.type === "voteRequest" && message.ballot !== "pre")
        this.#voted(run, message.term, run.member.id);
    }
  }

  committed(run: Run, afterIndex: number): void {
    const { ledger } = this.world;
    const { log, term } = run.member.raft;
    const knownIndex = ledger.lastIndex;
    for (const entry of log.after(afterIndex, EVERYTHING, log.commitIndex)) {
      const known = ledger.at(entry.index)?.entry;
      if (entry.index === ledger.lastIndex + 1) ledger.append(entry, term);
      else if (known === undefined || !same(known, entry)) {
        const other = known
          ? `another member committed ${spell(known)}`
          : "nobody has committed the one before";
        this.world.fail(
          "state machine safety",
          `${run.machine.name} committed ${spell(entry)}, but ${other}`,
        );
      }
    }
    if (ledger.lastIndex > knownIndex) this.#checkLasting(run, log.positionAt(log.commitIndex));
  }

  #leads(run: Run): void {
    const { name } = run.machine;
    const { term, log } = run.member.raft;
    const known = this.#leaders.get(term);
    if (known === run) return;
    if (known) this.world.fail("election safety", `${known.machine.name} and ${name} both led term ${term}`);
    this.#leaders.set(term, run);

    const { ledger } = this.world;
    let index = ledger.lastIndex;
    // Late votes can elect a leader whose term is already over.
    while ((ledger.at(index)?.inTerm ?? 0) > term) index--;
    const entry = ledger.at(index)?.entry;
    if (entry && !covers(log, entry)) {
      this.world.fail(
        "leader completeness",
        `${name} leads term ${term} without committed entry ${spell(entry)}`,
      );
    }
  }

  /** Whoever takes part in an election holds every committed entry that it ever stored. */
  #mustBeWhole({ machine, member }: Run): void {
    const { ledger } = this.world;
    for (const robbed of this.#robbed.get(member.id) ?? []) {
      let index = Math.min(robbed.member.raft.log.durableIndex, ledger.lastIndex);
      let entry = ledger.at(index)?.entry;
      while (entry && !stores(robbed.member.raft.log, entry)) entry = ledger.at(--index)?.entry;
      if (entry === undefined || stores(member.raft.log, entry)) continue;
      this.world.fail(
        "leader completeness",
        `${machine.name} takes part in an election without committed entry ${spell(entry)}, which it once had`,
      );
    }
  }

  #voted({ machine, member }: Run, term: number, candidate: bigint): void {
    const ballot = `${member.id}/${term}`;
    if ((this.#votes.get(ballot) ?? candidate) !== candidate) {
      this.world.fail("one vote a term", `${machine.name} voted for two members in term ${term}`);
    }
    this.#votes.set(ballot, candidate);
  }

  /** A commit must outlast whatever could happen next, whether or not this run makes that happen. */
  #checkLasting(run: Run, position: Position): void {
    const runs = [...this.#lastRuns.set(run.member.id, run).values()];
    const logs = new Map(runs.map(({ member }) => [member.id, member.raft.log]));
    const claim = `${run.machine.name} committed ${spell(position)}`;

    const stored = (id: bigint): boolean => {
      // Only a leader that was there at the time can have had word from a log that is gone.
      const robbed = this.#robbed.get(id)?.filter(({ member }) => member.term >= run.member.term) ?? [];
      const all = [logs.get(id), ...robbed.map(({ member }) => member.raft.log)];
      return all.some((log) => log !== undefined && stores(log, position));
    };
    const abstains = (id: bigint): boolean => this.#lastRuns.get(id)?.member.raft.incomplete ?? false;
    if (!majorityOf(run.member.raft.log.configurations.latest, stored)) {
      this.world.fail("durability", `${claim}, which is not on a quorum's disks`);
    }
    // After a loss of power, each votes by what its disk holds.
    const wouldElect = (id: bigint, candidate: Position): boolean => {
      const log = logs.get(id);
      const { term, index } = log?.positionAt(log.durableIndex) ?? candidate;
      return !abstains(id) && (term - candidate.term || index - candidate.index) <= 0;
    };
    for (const { machine, member } of runs) {
      const { log } = member.raft;
      const own = log.configurations.latest;
      if (covers(log, position) || !votersOf(own).includes(member.id) || abstains(member.id)) continue;
      if (majorityOf(own, (id) => wouldElect(id, log.last))) {
        this.world.fail("leader completeness", `${claim}, but ${machine.name} lacks it and could be elected`);
      }
    }
  }
}

function covers(log: Log, position: Position): boolean {
  return position.index < log.base.index || log.holds(position);
}

function stores(log: Log, position: Position): boolean {
  return log.durableIndex >= position.index && covers(log, position);
}

function same(a: Entry, b: Entry): boolean {
  return a.term === b.term && a.kind === b.kind && Buffer.compare(a.data, b.data) === 0;
}

function spell({ index, term }: Position): string {
  return `${index} of term ${term}`;
}
