// Takes the history as it is made, and hands each part to its checker.
import type { Change } from "../../sim/check/history.js";
import { FENCED, LOCKS, type News, REGISTERS } from "../client/protocol.js";
import type { Journal } from "../journal.js";
import { LockJudge } from "./locks.js";
import { RegisterJudge } from "./registers.js";
import { WatchJudge } from "./watches.js";

export class Judge {
  readonly locks: LockJudge;
  readonly registers: RegisterJudge;
  readonly watches: WatchJudge;
  /** Register operations, whether or not they have been judged. */
  answered = 0;
  witnessedRevision = 0n;
  /** By client, when its latest acknowledged write began. */
  readonly #wroteAtMs: Map<string, number>;

  constructor(
    private readonly journal: Journal,
    clients: readonly string[],
  ) {
    this.locks = new LockJudge(journal);
    this.registers = new RegisterJudge(journal, clients);
    this.watches = new WatchJudge(journal);
    this.#wroteAtMs = new Map(clients.map((client) => [client, 0]));
  }

  hear(client: string, news: News): void {
    if (news.type === "operation") {
      this.registers.record(news);
      if (news.operation.returnedAt === undefined) return;
      this.answered++;
      if (news.operation.type !== "read") this.#wroteAtMs.set(client, news.operation.invokedAt);
    } else if (news.type === "epoch") this.registers.reached(client, news.epoch);
    else if (news.type === "event") this.watches.saw(client, news.change);
    else if (news.type === "use") this.locks.use(client, news.lock, news.token);
    else if (news.type === "tenure") this.locks.ended(news);
    else if (news.type === "rewatch") {
      this.journal.counts.watchesCompacted++;
      this.watches.begin(client, news.fromRevision);
    }
  }

  witnessed(change: Change): void {
    this.witnessedRevision = change.revision;
    this.watches.witnessed(change);
    if (change.key.startsWith(REGISTERS)) this.registers.witnessed(change);
    else if (change.key.startsWith(FENCED)) this.locks.stored(change);
  }

  /** What has not worked since then. */
  idleSince(sinceMs: number): string[] {
    return [
      ...[...this.#wroteAtMs]
        .filter(([, atMs]) => atMs <= sinceMs)
        .map(([client]) => `${client} has not written`),
      ...LOCKS.filter((lock) => !this.locks.usedSince(lock, undefined, sinceMs)).map(
        (lock) => `nobody holds ${lock}`,
      ),
    ];
  }
}
