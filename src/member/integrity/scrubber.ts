import { toBinary } from "@bufbuild/protobuf";
import { sleep } from "../../base/clock.js";
import { ConfigurationSchema } from "../../protocol/generated/configuration_pb.js";
import { Digest } from "../../state/digest.js";
import { scrub } from "../../state/scrub.js";
import type { FrozenState } from "../../state/snapshot.js";
import type { SnapshotHeader } from "../../storage/storage.js";
import type { Context } from "../context.js";

/** How long after its scrub a frozen state is kept, for a repair to be sent from or compared with. */
const FROZEN_KEPT_MS = 15_000;
const SLICE_PAUSE_MS = 1;

/** This member's part in the scrub at one index. */
export interface Scrub {
  readonly header: SnapshotHeader;
  state: FrozenState | undefined;
  /** Once it is done. */
  hash?: bigint;
  neededAtMs?: number;
}

/** Hashes whole states, a slice at a time. */
export class Scrubber {
  #latest: Scrub | undefined;
  #stopped = false;

  constructor(private readonly context: Context) {}

  get latest(): Readonly<Scrub> | undefined {
    return this.#latest;
  }

  get busy(): boolean {
    return this.#latest !== undefined && this.#latest.hash === undefined;
  }

  /** Gives up the one before. */
  begin(header: SnapshotHeader, state: FrozenState, done: () => void): void {
    const { clock, fail } = this.context;
    const begun: Scrub = { header, state };
    this.#latest = begun;
    this.hash(header, state, () => this.#latest === begun)
      .then((hash) => {
        if (hash === undefined || this.#latest !== begun) return;
        Object.assign(begun, { hash, neededAtMs: clock.monotonicMs() });
        done();
      })
      .catch(fail);
  }

  /** What it found says nothing of a state that has been replaced. */
  forget(): void {
    this.#latest = undefined;
  }

  /** A leader's frozen state is `needed` for as long as it waits for the others' hashes. */
  tick(needed: boolean): void {
    const latest = this.#latest;
    if (latest?.neededAtMs === undefined) return;
    const nowMs = this.context.clock.monotonicMs();
    if (needed) latest.neededAtMs = nowMs;
    else if (nowMs - latest.neededAtMs >= FROZEN_KEPT_MS) latest.state = undefined;
  }

  stop(): void {
    this.#stopped = true;
  }

  /** Of the state and the members. Undefined if it was given up. */
  async hash(
    header: SnapshotHeader,
    state: FrozenState,
    wanted?: () => boolean,
  ): Promise<bigint | undefined> {
    const digest = new Digest().bytes(toBinary(ConfigurationSchema, header.configuration));
    return (await this.inSlices(scrub(state, digest), wanted)) ? digest.bits : undefined;
  }

  /** Does work that yields what each step cost in bytes. Resolves to whether it got to the end. */
  async inSlices(work: Iterable<number>, wanted = (): boolean => true): Promise<boolean> {
    const { clock, settings } = this.context;
    let bytes = 0;
    for (const cost of work) {
      bytes += cost;
      if (bytes < settings.scrubSliceBytes) continue;
      bytes = 0;
      await sleep(clock, SLICE_PAUSE_MS);
      if (this.#stopped || !wanted()) return false;
    }
    return !this.#stopped;
  }
}
