import { equals } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import { type Deferred, deferred } from "../../base/deferred.js";
import { type Random, randomId } from "../../base/random.js";
import { type Configuration, ConfigurationSchema } from "../../protocol/generated/configuration_pb.js";
import type { ChangeRefusal, ChangeRequest } from "../../protocol/generated/peer_pb.js";
import { NOBODY } from "../../raft/message.js";
import type { Context } from "../context.js";
import { MalformedFrame } from "../peers/codec.js";
import type { Reads } from "../reads/reads.js";
import { REQUEST_TIMEOUT_MS, RESEND_AFTER_MS } from "../settings.js";
import { Unavailable } from "../unavailable.js";
import { ChangeRefused, type Edit, recordIn } from "./edits.js";
import type { ChangeValidator } from "./validator.js";

const PENDING_MAX = 64;

/** Resolves to whether its version went to this configuration, rather than to a rival change. */
interface Attempt extends Deferred<boolean> {
  readonly configuration: Configuration;
  readonly deadlineMs: number;
  sent: { readonly term: number; readonly atMs: number };
}

/**
 * Changes of membership, from any member. Each is a compare-and-swap on the configuration's version, so a
 * request that is repeated or comes late can never undo a later decision.
 */
export class Changes {
  readonly #attempts = new Map<bigint, Attempt>();
  #stopped = false;

  constructor(
    private readonly context: Context,
    private readonly reads: Reads,
    private readonly validator: ChangeValidator,
    private readonly random: Random,
  ) {}

  /** Resolves to the committed result. Rejects with `ChangeRefused` or `Unavailable`. */
  async make(edit: Edit): Promise<Configuration> {
    const { raft, clock } = this.context;
    const deadlineMs = clock.monotonicMs() + REQUEST_TIMEOUT_MS;
    await this.reads.confirm();
    for (;;) {
      if (this.#stopped) throw new Unavailable("stopped");
      if (this.#attempts.size >= PENDING_MAX) throw new Unavailable("overloaded");
      const current = raft.log.configurations.at(raft.log.appliedIndex);
      const configuration = edit(current);
      if (configuration === current) return current;

      const id = randomId(this.random);
      const attempt = { ...deferred<boolean>(), configuration, deadlineMs, sent: { term: 0, atMs: 0 } };
      this.#attempts.set(id, attempt);
      this.#ask(id, attempt);
      if (await attempt.promise.finally(() => this.#attempts.delete(id))) return configuration;
      mark("membership: change overtaken by another");
    }
  }

  tick(): void {
    const nowMs = this.context.clock.monotonicMs();
    for (const [id, attempt] of this.#attempts) {
      if (nowMs >= attempt.deadlineMs) attempt.reject(new Unavailable("timeout"));
      else if (attempt.sent.term !== this.context.raft.term || nowMs - attempt.sent.atMs >= RESEND_AFTER_MS) {
        this.#ask(id, attempt);
      }
    }
  }

  /** This configuration has been applied, from an entry or a snapshot. */
  applied(configuration: Configuration): void {
    for (const attempt of this.#attempts.values()) {
      const asked = attempt.configuration;
      if (configuration.version === asked.version)
        attempt.resolve(equals(ConfigurationSchema, asked, configuration));
      else if (configuration.version > asked.version) attempt.reject(new Unavailable("leader-lost"));
    }
  }

  requested(from: bigint, term: number, { id, configuration }: ChangeRequest): void {
    const { raft, send, fail } = this.context;
    if (configuration === undefined) throw new MalformedFrame("it asks for no configuration");
    if (term !== raft.term) return;
    const answer = (refusal: ChangeRefused | undefined): void => {
      if (refusal === undefined) return;
      send(from, {
        case: "changeRefusal",
        value: { id, behind: refusal.kind === "behind", cause: refusal.message },
      });
    };
    this.validator.consider(id, configuration).then(answer, fail);
  }

  refused(term: number, { id, behind, cause }: ChangeRefusal): void {
    const attempt = this.#attempts.get(id);
    // A later leader has been asked since, and may yet agree.
    if (attempt?.sent.term === term) attempt.reject(new ChangeRefused(behind ? "behind" : "quorum", cause));
  }

  /** A removed member never sees the entry that removed it, but being told is answer enough. */
  stop(removed: boolean): void {
    this.#stopped = true;
    for (const attempt of this.#attempts.values()) {
      if (removed && !recordIn(attempt.configuration, this.context.id)) attempt.resolve(true);
      else attempt.reject(new Unavailable("stopped"));
    }
  }

  #ask(id: bigint, attempt: Attempt): void {
    const { raft, clock, send, fail } = this.context;
    if (raft.leader === NOBODY) return;
    const { configuration } = attempt;
    attempt.sent = { term: raft.term, atMs: clock.monotonicMs() };
    if (raft.leadership)
      this.validator.consider(id, configuration).then((no) => no && attempt.reject(no), fail);
    else send(raft.leader, { case: "changeRequest", value: { id, configuration } });
  }
}
