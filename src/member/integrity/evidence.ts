import { Buffer } from "node:buffer";
import { mark } from "../../base/coverage.js";
import { hex } from "../../base/hex.js";
import type { DigestsReply, Finding } from "../../protocol/generated/integrity_pb.js";
import type { Entry } from "../../raft/durable.js";
import { type Difference, differences, recordsOf } from "../../state/records.js";
import type { FrozenState } from "../../state/snapshot.js";
import type { Storage } from "../../storage/storage.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import { toCount } from "../peers/codec.js";
import { REQUEST_TIMEOUT_MS, RESEND_AFTER_MS } from "../settings.js";
import { describeEntry, NAMES_LOGGED_MAX } from "./command.js";
import { type DigestRange, firstDifference } from "./digest-log.js";
import type { Scrubber } from "./scrubber.js";

const DIFFERENCES_MAX = 1000;
const CHUNK_CHARACTERS = 128 * 1024;

export type Check = "digest" | "scrub";

export interface Divergence {
  readonly check: Check;
  readonly finding: Finding;
  /** Where each check last agreed since the member started, or 0. */
  readonly agreedIndex: Readonly<Record<Check, number>>;
}

/** A divergence whose first entry is being looked for. It holds what a repair or a trim would take away. */
interface Search extends Divergence {
  readonly range: DigestRange;
  readonly entries: readonly Entry[];
  readonly atMs: number;
  askedCount: number;
}

/** Keeps in the data directory what is needed to explain a divergence. The log gets keys, and never values. */
export class Evidence {
  /** Of the latest report. */
  path: string | undefined;
  #search: Search | undefined;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly storage: Storage,
    private readonly scrubber: Scrubber,
  ) {}

  open(divergence: Divergence): void {
    const { raft, clock } = this.context;
    const index = Number(divergence.finding.index);
    const range = this.applier.digestLog.range(Math.min(divergence.agreedIndex.digest, index), index);
    const afterIndex = Math.max(raft.log.base.index, range.firstIndex - 1);
    const entries = raft.log.after(afterIndex, Number.POSITIVE_INFINITY, index);
    this.#report(undefined);
    this.#search = { ...divergence, range, entries, atMs: clock.monotonicMs(), askedCount: 0 };
    this.tick();
    this.keepState();
  }

  tick(): void {
    const search = this.#search;
    if (search === undefined) return;
    const { clock, send } = this.context;
    const { finding, range, atMs } = search;
    const waitedMs = clock.monotonicMs() - atMs;
    if (waitedMs >= REQUEST_TIMEOUT_MS) this.#report(undefined);
    else if (waitedMs >= search.askedCount * RESEND_AFTER_MS) {
      const peer = finding.agreeing[search.askedCount++ % finding.agreeing.length];
      const value = { firstIndex: BigInt(range.firstIndex), lastIndex: finding.index };
      if (peer) send(peer, { case: "digestsRequest", value });
    }
  }

  heard({ firstIndex, digests }: DigestsReply): void {
    const range = { firstIndex: toCount(firstIndex), digests };
    // A member that has since restarted may not have them, and a late answer may be to an earlier search.
    const lastIndex = range.firstIndex + digests.length - 1;
    if (digests.length > 0 && lastIndex === Number(this.#search?.finding.index)) this.#report(range);
  }

  keepState(): void {
    const { raft, logger } = this.context;
    const index = raft.log.appliedIndex;
    void this.#keep(`state-${index}.jsonl`, recordsOf(this.applier.state.freeze())).then((path) => {
      if (path) logger.warn({ index, path }, "kept a copy of the state");
    });
  }

  /** Takes this member's state and the right one, as of one index. */
  compare(index: number, own: FrozenState, right: FrozenState, source = "the majority"): void {
    const found: Difference[] = [];
    const list = async (): Promise<void> => {
      const work = differences(own, right, (difference) => found.push(difference) < DIFFERENCES_MAX);
      if (!(await this.scrubber.inSlices(work))) return;
      const path = await this.#keep(`differences-${index}.jsonl`, found);
      const named = new Set(found.flatMap(({ key }) => key ?? []));
      const fields = { index, records: found.length, keys: [...named].slice(0, NAMES_LOGGED_MAX), path };
      this.context.logger.warn(fields, `what differed from ${source}`);
    };
    list().catch(this.context.fail);
  }

  #report(majority: DigestRange | undefined): void {
    const search = this.#search;
    if (search === undefined) return;
    this.#search = undefined;
    const { self, clock, logger } = this.context;
    const { check, finding, agreedIndex, range, entries } = search;
    const first = majority && firstDifference(range, majority);
    const entry = first?.exact ? entries.find(({ index }) => index === first.index) : undefined;
    const command = entry && describeEntry(entry);
    if (command) mark("integrity: found the first differing entry");
    const summary = {
      check,
      index: Number(finding.index),
      lastAgreedIndex: agreedIndex[check],
      cause: first
        ? "an entry was applied differently"
        : majority
          ? "the state changed by itself"
          : "unknown",
      ...(first && { [first.exact ? "firstDifferingIndex" : "differsAtOrBeforeIndex"]: first.index }),
      ...command?.summary,
    };
    const report = {
      ...{ member: self.name, version: self.version, wallMs: Math.round(clock.wallMs()) },
      ...{ ...summary, majority: finding.agreeing.map(hex), command: command?.whole },
    };
    void this.#keep(`report-${finding.index}.json`, [report]).then((path) => {
      this.path = path ?? this.path;
      logger.warn({ ...summary, path }, "where this member's state parted from the majority's");
    });
  }

  /** One line for each record. */
  #keep(label: string, records: Iterable<object>): Promise<string | undefined> {
    return this.storage.keepEvidence(label, chunksOf(records)).catch((error) => {
      return void this.context.fail(error);
    });
  }
}

function* chunksOf(records: Iterable<object>): Generator<Uint8Array> {
  let text = "";
  for (const record of records) {
    text += `${JSON.stringify(record)}\n`;
    if (text.length < CHUNK_CHARACTERS) continue;
    yield Buffer.from(text);
    text = "";
  }
  yield Buffer.from(text);
}
