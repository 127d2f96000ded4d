import { backoffMs } from "../../base/backoff.js";
import { mark } from "../../base/coverage.js";
import { messageOf } from "../../base/errors.js";
import type { DiskReport, DiskResult } from "../../protocol/disk-report.js";
import type { Damage } from "../../storage/errors.js";
import type { Storage } from "../../storage/storage.js";
import type { Context } from "../context.js";
import { REPAIRS_FORGOTTEN_AFTER_MS } from "../settings.js";
import type { EventRecorder } from "../timeline/recorder.js";
import { BackgroundTask } from "./background-task.js";
import { CatchUp } from "./catch-up.js";

const REPAIRS_BEFORE_ALARM = 3;
const BACKOFF_MAX_MS = 10 * 60_000;

const REPEATED =
  "this member's files keep being damaged. Check its disk and the kernel's log, or replace the member";

/** Reads the member's files again at each scrub interval, and has what is damaged written anew from memory. */
export class DiskScrubber {
  readonly #catchUp: CatchUp;
  readonly #task: BackgroundTask;
  readonly #counts = { sound: 0, damaged: 0, "could-not-check": 0 };
  #latest: { readonly result: DiskResult; readonly atMs: number; readonly cause?: string };
  #pending: { readonly damage: Damage; begun: boolean } | undefined;
  /** A repair is checked at once, which also finds the next damaged file. */
  #unverified = false;
  #repairs = { count: 0, lastAtMs: 0 };

  /** `mended` is what the start has repaired. */
  constructor(
    private readonly context: Context,
    private readonly storage: Storage,
    private readonly events: EventRecorder,
    mended: readonly Damage[],
  ) {
    this.#catchUp = new CatchUp(context, storage, events);
    this.#task = new BackgroundTask(context, storage);
    this.#latest = { result: storage.loss ? "damaged" : "sound", atMs: context.clock.monotonicMs() };
    this.#unverified = storage.loss !== undefined;
    for (const damage of mended) this.#repaired(damage);
  }

  get catchingUp(): boolean {
    return this.#catchUp.active;
  }

  get report(): DiskReport {
    const { result, atMs } = this.#latest;
    const alarm = this.#catchUp.alarmed ? "no-majority" : this.#repeated ? "repeated-repair" : null;
    const ageMs = Math.round(this.context.clock.monotonicMs() - atMs);
    return { result, ageMs, counts: { ...this.#counts }, catchingUp: this.catchingUp, alarm };
  }

  get problems(): string[] {
    return this.#catchUp.problems;
  }

  get warnings(): string[] {
    const { result, cause } = this.#latest;
    return [
      ...(this.#pending ? [`${this.#pending.damage.summary}, and is yet to be repaired`] : []),
      ...(result === "could-not-check" ? [`could not check the data directory: ${cause}`] : []),
      ...(this.#repeated ? [REPEATED] : []),
    ];
  }

  tick(): void {
    const { clock, settings } = this.context;
    const { upkeep, loss } = this.storage;
    const nowMs = clock.monotonicMs();
    const pending = this.#pending;
    this.#catchUp.tick();
    if (pending === undefined) {
      const due = settings.scrubIntervalMs > 0 && nowMs - this.#latest.atMs >= settings.scrubIntervalMs;
      if (!loss && (due || this.#unverified)) this.#task.try("check the data directory", () => this.#scrub());
    } else if (pending.begun) {
      if (!upkeep.needsSnapshot) this.#repaired(pending.damage);
    } else if (nowMs >= this.#repairs.lastAtMs + this.#backoffMs) {
      this.#task.try("repair a damaged file", async () => {
        await upkeep.mend(pending.damage);
        pending.begun = true;
      });
    }
  }

  get #recentRepairs(): number {
    const { count, lastAtMs } = this.#repairs;
    return this.context.clock.monotonicMs() - lastAtMs < REPAIRS_FORGOTTEN_AFTER_MS ? count : 0;
  }

  get #repeated(): boolean {
    return this.#recentRepairs >= REPAIRS_BEFORE_ALARM;
  }

  get #backoffMs(): number {
    const count = this.#recentRepairs;
    const range = { firstMs: this.context.settings.repairBackoffMs, maxMs: BACKOFF_MAX_MS };
    return count === 0 ? 0 : backoffMs(range, count - 1);
  }

  async #scrub(): Promise<void> {
    this.#unverified = false;
    try {
      const damage = await this.storage.upkeep.scrub();
      this.#pending = damage && { damage, begun: false };
      this.#record(damage ? "damaged" : "sound");
    } catch (error) {
      this.#record("could-not-check", messageOf(error));
      throw error;
    }
  }

  #record(result: DiskResult, cause?: string): void {
    this.#counts[result]++;
    this.#latest = { result, cause, atMs: this.context.clock.monotonicMs() };
  }

  #repaired({ directory, file, offset }: Damage): void {
    const { clock, logger } = this.context;
    mark(`disk: repaired ${/^[a-z]+/.exec(file)?.[0]} by itself`);
    this.#pending = undefined;
    this.#unverified = true;
    this.#repairs = { count: this.#recentRepairs + 1, lastAtMs: clock.monotonicMs() };
    logger.info({ file: `${directory}/${file}`, offset }, "repaired a damaged file");
    this.events.repaired("repaired a file by itself", `${file} was damaged at byte ${offset}`);
    if (!this.#repeated) return;
    mark("disk: repeated repairs");
    logger.error({ repairs: this.#repairs.count, nextAfterMs: this.#backoffMs }, REPEATED);
  }
}
