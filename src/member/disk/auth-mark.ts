import type { State } from "../../state/state.js";
import type { Storage } from "../../storage/storage.js";
import type { Context } from "../context.js";
import type { Formation } from "../peers/formation.js";
import { Chore } from "./chore.js";

interface Host {
  readonly context: Context;
  readonly withdrawn: boolean;
  readonly applier: { readonly state: State };
  readonly reads: { readonly everConfirmed: boolean };
}

/**
 * A state that is being built up again passes through times when auth was off, or old passwords held.
 * So how far the users had got is kept apart from the log and the snapshot, which damage may take.
 */
export class AuthMark {
  readonly #host: Host;
  readonly #storage: Storage;
  readonly #formation: Formation;
  readonly #chore: Chore;

  constructor(host: Host, storage: Storage, formation: Formation) {
    this.#host = host;
    this.#storage = storage;
    this.#formation = formation;
    this.#chore = new Chore(host.context, storage);
  }

  /** It has joined and has yet to catch up, or it has forgotten users that it once knew. */
  get unknown(): boolean {
    if (this.#host.reads.everConfirmed) return false;
    const stored = this.#stored;
    return stored === undefined || this.#host.applier.state.auth.revision < stored;
  }

  tick(): void {
    if (this.#host.withdrawn || this.unknown) return;
    const { enabled, revision } = this.#host.applier.state.auth;
    const reached = enabled ? revision : 0n;
    if (reached !== this.#stored)
      this.#chore.try("store whether auth is on", () => this.#storage.saveAuthRevision(reached));
  }

  /** A founder begins with the state that its cluster begins with. Any other member begins with none. */
  get #stored(): bigint | undefined {
    const { entry, identity } = this.#formation;
    const founded = identity.configuration ? identity.configuration.version === 0n : entry === "found";
    return this.#storage.authRevision ?? (founded ? 0n : undefined);
  }
}
