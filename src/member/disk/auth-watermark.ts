import type { Storage } from "../../storage/storage.js";
import type { Applier } from "../applier.js";
import type { Availability } from "../availability.js";
import type { Context } from "../context.js";
import type { Formation } from "../peers/formation.js";
import type { Reads } from "../reads/reads.js";
import { BackgroundTask } from "./background-task.js";

/**
 * A state that is being built up again passes through times when auth was off, or old passwords held.
 * So how far the users had got is kept apart from the log and the snapshot, which damage may take.
 */
export class AuthWatermark {
  readonly #task: BackgroundTask;

  constructor(
    context: Context,
    private readonly storage: Storage,
    private readonly formation: Formation,
    private readonly applier: Applier,
    private readonly reads: Reads,
    private readonly availability: Availability,
  ) {
    this.#task = new BackgroundTask(context, storage);
  }

  /** It has joined and has yet to catch up, or it has forgotten users that it once knew. */
  get unknown(): boolean {
    if (this.reads.everConfirmed) return false;
    const stored = this.#stored;
    return stored === undefined || this.applier.state.auth.revision < stored;
  }

  tick(): void {
    if (this.availability.withdrawn || this.unknown) return;
    const { enabled, revision } = this.applier.state.auth;
    const reached = enabled ? revision : 0n;
    if (reached !== this.#stored)
      this.#task.try("store whether auth is on", () => this.storage.saveAuthRevision(reached));
  }

  /** A founder begins with the state that its cluster begins with. Any other member begins with none. */
  get #stored(): bigint | undefined {
    const { entry, identity } = this.formation;
    const founded = identity.configuration ? identity.configuration.version === 0n : entry === "found";
    return this.storage.authRevision ?? (founded ? 0n : undefined);
  }
}
