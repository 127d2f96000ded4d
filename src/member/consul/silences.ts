import { FEATURE_LEVEL_UNTIMED } from "../../state/consul/sessions.js";
import type { Context } from "../context.js";

/** Far less than the 11 minutes that a member of feature level 1 gives a silence. */
const RESTART_PERIOD_MS = 10_000;

/**
 * Feature level 1 ties a session with no TTL to a timer of its member's silence. This release never ends one. But
 * a member of that level counts it down while it follows, and would end it on taking the lead. So while the
 * cluster may have such a member, the leader keeps starting these timers again, whoever is silent.
 */
export class Silences {
  readonly ids = new Set<string>();
  #restartedMs = -Infinity;

  constructor(private readonly context: Context) {}

  /** Those that the leader should start again now. */
  due(): string[] {
    const { raft, clock } = this.context;
    if (raft.log.committedConfiguration.featureLevel >= FEATURE_LEVEL_UNTIMED) return [];
    if (this.ids.size === 0 || clock.monotonicMs() < this.#restartedMs + RESTART_PERIOD_MS) return [];
    this.#restartedMs = clock.monotonicMs();
    return [...this.ids];
  }
}
