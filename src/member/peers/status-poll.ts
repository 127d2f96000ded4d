import { create } from "@bufbuild/protobuf";
import { sleep } from "../../base/clock.js";
import { hex } from "../../base/hex.js";
import { type Frame, type StatusReply, StatusReplySchema } from "../../protocol/generated/peer_pb.js";
import type { Context } from "../context.js";
import type { Health } from "../membership/health.js";
import type { StatusReporter } from "../status.js";

/** How long a call waits for the slowest answer. Peers are asked no more often, however many people look. */
export const POLL_MAX_MS = 400;
/** An answer stands so long, so that one lost or late frame does not show a member as silent. */
export const ANSWER_KEPT_MS = 2500;
const POLL_MS = 10;

/**
 * Asks every member how it is, over the peer links. So any member can show the whole cluster to an
 * operator, with or without a leader. Nothing is sent while nobody looks, and no decision rests on it.
 */
export class StatusPoll {
  /** What the layers above warn of, such as a certificate. It goes into this member's answers. */
  moreWarnings = (): string[] => [];
  readonly #answers = new Map<bigint, { readonly condition: StatusReply; readonly atMs: number }>();
  #calledMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly context: Context,
    private readonly health: Health,
    private readonly status: StatusReporter,
  ) {}

  /** Says whether the frame was for it. A member whose disk hangs still answers, so it must not count as heard. */
  receive({ from, body }: Frame): boolean {
    const { send, clock, raft } = this.context;
    if (body.case === "statusRequest") send(from, { case: "statusReply", value: this.#own() });
    else if (body.case !== "statusReply") return false;
    else if (raft.membership.peers.includes(from))
      this.#answers.set(from, { condition: body.value, atMs: clock.monotonicMs() });
    return true;
  }

  /** The conditions of this member and of those that answer, by id. */
  async call(): Promise<ReadonlyMap<bigint, StatusReply>> {
    const { id: self, send, clock, raft } = this.context;
    const { peers } = raft.membership;
    if (clock.monotonicMs() - this.#calledMs >= POLL_MAX_MS) {
      this.#calledMs = clock.monotonicMs();
      for (const id of peers) send(id, { case: "statusRequest", value: {} });
    }
    const calledMs = this.#calledMs;
    const answered = (id: bigint): boolean => (this.#answers.get(id)?.atMs ?? -1) >= calledMs;
    while (!peers.every(answered) && clock.monotonicMs() - calledMs < POLL_MAX_MS)
      await sleep(clock, POLL_MS);

    const conditions = new Map([[self, this.#own()]]);
    for (const [id, { condition, atMs }] of this.#answers) {
      if (clock.monotonicMs() - atMs < ANSWER_KEPT_MS) conditions.set(id, condition);
      else this.#answers.delete(id);
    }
    return conditions;
  }

  #own(): StatusReply {
    const { context, health } = this;
    const { leader, term, problems, warnings, integrity, followers } = this.status.report();
    const observed = context.raft.leadership?.committedInTerm
      ? [{ id: context.id, lag: 0 }, ...followers]
      : [];
    return create(StatusReplySchema, {
      ...{ version: context.self.version, leader, term: BigInt(term), problems },
      warnings: [...warnings, ...this.moreWarnings()],
      alarms: integrity.alarms.filter(({ member }) => member === hex(context.id)).map(({ kind }) => kind),
      digest: integrity.digest?.result,
      scrub: integrity.scrub?.result,
      observations: observed.map(({ id, lag }) => ({
        member: id,
        healthy: health.healthy(id),
        lag: lag < context.raft.log.lastIndex ? BigInt(lag) : undefined,
        silentMs: BigInt(health.silentMs(id)),
      })),
    });
  }
}
