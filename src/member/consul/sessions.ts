import { create } from "@bufbuild/protobuf";
import { ChangeSchema } from "../../protocol/generated/consul_pb.js";
import type { Actor } from "../../protocol/generated/users_pb.js";
import { NOBODY } from "../../raft/message.js";
import type { Auth } from "../../state/auth/auth.js";
import type { Outcome } from "../../state/consul/outcome.js";
import type { Jumps } from "../../state/jumps.js";
import type { State } from "../../state/state.js";
import type { Applier } from "../applier.js";
import type { Availability } from "../availability.js";
import type { Context } from "../context.js";
import { OwnEntries } from "../writes/own-entries.js";
import type { Proposals } from "../writes/proposals.js";
import { Timers } from "./timers.js";

/** The longest duration that Go's clients can hold. What a member read from its disk may be of any age. */
const NEVER_MS = 9_223_372_036_854;

/** A member's part in Consul's API: it keeps the timers, ends them while it leads, and tells of changes. */
export class ConsulSessions {
  /** Called from within the member's loop, with no outcome if anything may have changed. */
  onChange: ((outcome?: Outcome) => void) | undefined;
  readonly #timers: Timers;
  readonly #entries: OwnEntries;
  #state: State | undefined;
  #auth: Auth | undefined;
  #jumps: Jumps | undefined;
  #contactMs: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly applier: Applier,
    private readonly proposals: Proposals,
    private readonly availability: Availability,
  ) {
    this.#timers = new Timers(context);
    this.#entries = new OwnEntries(context);
    applier.onConsul = (outcome) => this.#applied(outcome);
  }

  /** Since this member last heard from a leader, or was one. */
  get lastContactMs(): number {
    const { raft, clock } = this.context;
    if (raft.leadership) return 0;
    return this.#contactMs === undefined ? NEVER_MS : Math.floor(clock.monotonicMs() - this.#contactMs);
  }

  /** Undefined if the session has no TTL, or is gone. */
  remainingMs(session: string): number | undefined {
    return this.#timers.remainingMs(session);
  }

  heard(from: bigint): void {
    const { raft, clock } = this.context;
    if (from === raft.leader || raft.leadership) this.#contactMs = clock.monotonicMs();
  }

  renew(session: string, actor: Actor): Promise<Outcome> {
    const value = create(ChangeSchema, { change: { case: "renewSession", value: session } });
    // It passes the writes that wait, so that a flood of them cannot cost a holder its session.
    return this.availability.serve(() => this.proposals.add({ case: "consul", value, actor }));
  }

  turn(): void {
    this.#timers.setRunning(this.context.raft.leader !== NOBODY && !this.availability.inDoubt);
    this.#follow();
  }

  tick(): void {
    this.turn();
    const leader = this.#entries.decider;
    if (this.availability.outOfService || leader === undefined) return;
    const readings = this.#timers.read(this.#follow().consul.tables, leader);
    if (readings === undefined) return;
    const change = { case: "verdicts", value: readings } as const;
    this.#entries.propose(leader, { operation: { case: "consul", value: { change } } });
  }

  #applied(outcome: Outcome): void {
    const { tables } = this.#follow().consul;
    for (const id of outcome.timers) this.#timers.update(tables, id);
    this.onChange?.(outcome);
  }

  /** Notices that a snapshot has replaced the state, that permissions have changed, or that the index has jumped. */
  #follow(): State {
    const { state } = this.applier;
    const { jumps } = state.history;
    if (state === this.#state && state.auth === this.#auth && jumps === this.#jumps) return state;
    if (state !== this.#state) this.#timers.restart(state.consul.tables);
    [this.#state, this.#auth, this.#jumps] = [state, state.auth, jumps];
    this.onChange?.();
    return state;
  }
}
