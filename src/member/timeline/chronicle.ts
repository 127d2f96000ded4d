import { create, equals } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import { type Configuration, ConfigurationSchema } from "../../protocol/generated/configuration_pb.js";
import { EventSchema } from "../../protocol/generated/timeline_pb.js";
import type { EventKind } from "../../protocol/timeline.js";
import { NOBODY } from "../../raft/message.js";
import type { Told } from "../../state/timeline/events.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import { Unavailable } from "../unavailable.js";
import type { Proposals } from "../writes/proposals.js";
import { describeChange } from "./changes.js";

/** Past this the oldest is given up. */
const UNTOLD_MAX = 64;
/** How long the leader that made a change has to tell of it, before a later one does without the reason. */
export const HEARSAY_AFTER_MS = 2000;

/** Why the membership changes. */
export interface Motive {
  readonly kind: "membership" | "autopilot";
  readonly reason: string;
}

interface Untold {
  readonly event: Told;
  /** Set if another member knows more of it. */
  readonly hearsayAtMs: number | undefined;
  sent: boolean;
}

/**
 * Writes this member's events into the timeline, after the fact and as ordinary proposals. Nothing waits for
 * them, so one is lost if the member stops first. The state drops a repeat, so they may be sent again.
 */
export class Chronicle {
  readonly #untold = new Set<Untold>();
  #count = 0;
  #repairs = 0;
  #configuration: Configuration | undefined;
  #decision: { readonly before: Configuration; readonly after: Configuration; motive: Motive } | undefined;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly proposals: Proposals,
  ) {}

  /** `deed` goes on from the member's name. */
  record(kind: EventKind, deed: string, reason: string, member = this.context.self.name): void {
    const id = `${this.context.origin.toString(16)} ${++this.#count}`;
    this.#add({ id, kind, member, summary: `${member} ${deed}`, reason });
  }

  /** How many repairs have finished since the start, of the state or of a file. */
  get repairs(): number {
    return this.#repairs;
  }

  repaired(deed: string, reason: string): void {
    this.#repairs++;
    this.record("repair", deed, reason);
  }

  /** This leader is appending the change. It is told of only once it is committed. */
  decided(before: Configuration, after: Configuration, motive: Motive): void {
    this.#decision = { before, after, motive };
  }

  applied(after: Configuration): void {
    const { raft, clock } = this.context;
    const [before, decision] = [this.#configuration ?? raft.log.configurations.at(0), this.#decision];
    if (after.version <= before.version) return;
    this.#configuration = after;
    const id = `configuration ${after.version}`;
    if (decision && equals(ConfigurationSchema, decision.after, after)) {
      this.#add({ id, ...decision.motive, ...describeChange(decision.before, after) });
    } else if (before.version === after.version - 1n) {
      const reason = "an earlier leader decided it, and did not record why";
      const hearsayAtMs = clock.monotonicMs() + HEARSAY_AFTER_MS;
      this.#add({ id, kind: "membership", reason, ...describeChange(before, after) }, hearsayAtMs);
    }
  }

  tick(): void {
    for (const untold of this.#untold) {
      if (this.applier.state.timeline.hasEvent(untold.event.id)) this.#untold.delete(untold);
      else this.#send(untold);
    }
  }

  #add(event: Told, hearsayAtMs?: number): void {
    const [oldest] = this.#untold;
    if (oldest && this.#untold.size >= UNTOLD_MAX) this.#untold.delete(oldest);
    const untold = { event, hearsayAtMs, sent: false };
    this.#untold.add(untold);
    this.#send(untold);
  }

  #send(untold: Untold): void {
    const { context, proposals } = this;
    const { raft, clock, fail } = context;
    if (untold.sent || raft.leader === NOBODY) return;
    if (untold.hearsayAtMs !== undefined) {
      if (!raft.leadership || clock.monotonicMs() < untold.hearsayAtMs) return;
      mark("timeline: told of an earlier leader's change");
    }
    untold.sent = true;
    proposals.add({ case: "event", value: create(EventSchema, untold.event) }).then(
      () => this.#untold.delete(untold),
      (error: unknown) => {
        untold.sent = false;
        if (!(error instanceof Unavailable)) fail(error);
      },
    );
  }
}
