import { mark } from "../../base/coverage.js";
import { NOBODY } from "../../raft/message.js";
import type { Storage } from "../../storage/storage.js";
import type { Context } from "../context.js";
import type { EventRecorder } from "../timeline/recorder.js";
import { BackgroundTask } from "./background-task.js";

/** Many elections fit in this time, so the others are too few. */
export const NO_MAJORITY_AFTER_MS = 10_000;

const NO_MAJORITY =
  "this member cannot be repaired while no majority of the others elects a leader. Bring the others back. If " +
  "they are gone for good, use `tenure snapshot restore` with a backup or a survivor's directory " +
  "(see docs/backup.md). The damaged files are kept as aside-*";

/** Sees a member through a loss of its log. Raft does the catching up. */
export class CatchUp {
  readonly #task: BackgroundTask;
  #ledAtMs: number;
  #alarmed = false;

  constructor(
    private readonly context: Context,
    private readonly storage: Storage,
    private readonly events: EventRecorder,
  ) {
    this.#task = new BackgroundTask(context, storage);
    this.#ledAtMs = context.clock.monotonicMs();
    if (storage.loss) context.logger.warn({}, this.#account);
  }

  /** Its state may be older than what it has shown its clients, or empty. */
  get active(): boolean {
    const { log, lossTerm } = this.context.raft;
    return (log.termAt(log.appliedIndex) ?? 0) <= lossTerm;
  }

  get alarmed(): boolean {
    return this.#alarmed;
  }

  get problems(): string[] {
    return this.active ? [this.#account, ...(this.#alarmed ? [NO_MAJORITY] : [])] : [];
  }

  tick(): void {
    const { raft, clock, logger } = this.context;
    const { loss, configuration } = this.storage;
    if (raft.leader !== NOBODY || !this.active) this.#ledAtMs = clock.monotonicMs();
    const alarmed = clock.monotonicMs() - this.#ledAtMs >= NO_MAJORITY_AFTER_MS;
    if (alarmed && !this.#alarmed) {
      mark("disk: no majority to repair from");
      logger.error({ cause: loss?.cause }, NO_MAJORITY);
    }
    this.#alarmed = alarmed;

    const committed = raft.log.committedConfiguration;
    if (loss && !this.active) {
      this.#task.try("record the end of a repair", async () => {
        await this.storage.forgetLoss();
        mark("disk: repaired from the others");
        logger.info({ cause: loss.cause }, "repaired the data directory from the other members");
        this.events.repaired(
          "caught up from the others, and serves again",
          `its data directory was damaged (${loss.cause})`,
        );
      });
    } else if (committed.members.length > 0 && committed.version > (configuration?.version ?? -1n)) {
      // After a loss, this is how it knows that it has peers, and where.
      this.#task.try("store the list of members", () => this.storage.saveConfiguration(committed));
    }
  }

  get #account(): string {
    return (
      `the data directory was damaged (${this.storage.loss?.cause}). This member does not vote or serve ` +
      "until it has caught up from the others"
    );
  }
}
