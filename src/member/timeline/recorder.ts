import { create, equals } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import { type Configuration, ConfigurationSchema } from "../../protocol/generated/configuration_pb.js";
import { EventSchema } from "../../protocol/generated/timeline_pb.js";
import type { EventKind } from "../../protocol/timeline.js";
import { NOBODY } from "../../raft/message.js";
import type { EventFields } from "../../state/timeline/events.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import { Unavailable } from "../unavailable.js";
import type { Proposals } from "../writes/proposals.js";
import { describeChange } from "./changes.js";

/** Past this the oldest is given up. */
const PENDING_MAX = 64;
/** How long the leader that made a change has to tell of it, before a later one does without the reason. */
export const SECOND_HAND_AFTER_MS = 2000;

/** Why the membership changes. */
export interface ChangeReason {
  readonly kind: "membership" | "autopilot";
  readonly reason: string;
}

interface PendingEvent {
  readonly event: EventFields;
  /** Set if another member knows more of it. */
  readonly secondHandAtMs: number | undefined;
  sent: boolean;
}

/**
 * Writes this member's events into the timeline, after the fact and as ordinary proposals. Nothing waits for
 * them, so one is lost if the member stops first. The state drops a repeat, so they may be sent again.
 */
export class EventRecorder {
  readonly #pending = new Set<PendingEvent>();
  #count = 0;
  #repairs = 0;
  #configuration: Configuration | undefined;
  #decision: { readonly before: Configuration; readonly after: Configuration; why: ChangeReason } | undefined;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly proposals: Proposals,
  ) {}

  /** `action` goes on from the member's name. */
  record(kind: EventKind, action: string, reason: string, member = this.context.self.name): void {
    const id = `${this.context.origin.toString(16)} ${++this.#count}`;
    this.#add({ id, kind, member, summary: `${member} ${action}`, reason });
  }

  /** How many repairs have finished since the start, of the state or of a file. */
  get repairs(): number {
    return this.#repairs;
  }

  repaired(action: string, reason: string): void {
    this.#repairs++;
    this.record("repair", action, reason);
  }

  /** This leader is appending the change. It is told of only once it is committed. */
  decided(before: Configuration, after: Configuration, why: ChangeReason): void {
    this.#decision = { before, after, why };
  }

  applied(after: Configuration): void {
    const { raft, clock } = this.context;
    const [before, decision] = [this.#configuration ?? raft.log.configurations.at(0), this.#decision];
    if (after.version <= before.version) return;
    this.#configuration = after;
    const id = `configuration ${after.version}`;
    if (decision && equals(ConfigurationSchema, decision.after, after)) {
      this.#add({ id, ...decision.why, ...describeChange(decision.before, after) });
    } else if (before.version === after.version - 1n) {
      const reason = "an earlier leader decided it, and did not record why";
      const secondHandAtMs = clock.monotonicMs() + SECOND_HAND_AFTER_MS;
      this.#add({ id, kind: "membership", reason, ...describeChange(before, after) }, secondHandAtMs);
    }
  }

  tick(): void {
    for (const pending of this.#pending) {
      if (this.applier.state.timeline.hasEvent(pending.event.id)) this.#pending.delete(pending);
      else this.#send(pending);
    }
  }

  #add(event: EventFields, secondHandAtMs?: number): void {
    const [oldest] = this.#pending;
    if (oldest && this.#pending.size >= PENDING_MAX) this.#pending.delete(oldest);
    const pending = { event, secondHandAtMs, sent: false };
    this.#pending.add(pending);
    this.#send(pending);
  }

  #send(pending: PendingEvent): void {
    const { context, proposals } = this;
    const { raft, clock, fail } = context;
    if (pending.sent || raft.leader === NOBODY) return;
    if (pending.secondHandAtMs !== undefined) {
      if (!raft.leadership || clock.monotonicMs() < pending.secondHandAtMs) return;
      mark("timeline: told of an earlier leader's change");
    }
    pending.sent = true;
    proposals.add({ case: "event", value: create(EventSchema, pending.event) }).then(
      () => this.#pending.delete(pending),
      (error: unknown) => {
        pending.sent = false;
        if (!(error instanceof Unavailable)) fail(error);
      },
    );
  }
}
