import { EntryKind, type Write } from "../../src/raft/durable.js";
import type { Outgoing } from "../../src/raft/raft.js";
import type { Machine, Run } from "../machine.js";
import type { Observer } from "../observer.js";

export const MOMENTS = [
  "starts",
  "votes",
  "is elected",
  "writes to its log",
  "commits",
  "logs a configuration",
  "sends a snapshot",
  "is sent a snapshot",
  "installs a snapshot",
] as const;

export type Moment = (typeof MOMENTS)[number];

/** Spots the moments at which a fault does the most harm, which chance alone would seldom hit. */
export class Moments implements Observer {
  readonly #ledTerms = new Set<number>();
  readonly #runs = new Map<bigint, Run>();

  constructor(private readonly reached: (moment: Moment, machine: Machine) => void) {}

  started(run: Run): void {
    this.#runs.set(run.member.id, run);
    this.reached("starts", run.machine);
  }

  turned({ machine, member: { raft } }: Run, messages: readonly Outgoing[]): void {
    for (const { message } of messages) {
      const granted = message.type === "voteReply" && message.granted && !message.pre;
      if (granted || (message.type === "voteRequest" && message.ballot !== "pre"))
        this.reached("votes", machine);
    }
    if (raft.leadership === undefined || this.#ledTerms.has(raft.term)) return;
    this.#ledTerms.add(raft.term);
    this.reached("is elected", machine);
  }

  ticked({ machine, member }: Run): void {
    for (const [id, { flow, responsive }] of member.raft.leadership?.followers ?? []) {
      const follower = this.#runs.get(id)?.machine;
      if (flow !== "snapshot" || !responsive || follower === undefined) continue;
      this.reached("sends a snapshot", machine);
      this.reached("is sent a snapshot", follower);
    }
  }

  writing({ machine }: Run, write: Write): void {
    if (write.entries.some(({ kind }) => kind === EntryKind.CONFIGURATION))
      this.reached("logs a configuration", machine);
    this.reached(write.restartAfter ? "installs a snapshot" : "writes to its log", machine);
  }

  committed({ machine, member }: Run): void {
    if (member.raft.leadership) this.reached("commits", machine);
  }
}
