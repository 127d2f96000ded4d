// The report on Consul's sessions that have no TTL. Nothing but a destroy ends one, so operators are shown them.

export interface UntimedSession {
  readonly id: string;
  readonly name: string;
  /** By default, the member that made it. */
  readonly node: string;
  /** The first of the keys that it holds and the user may read. */
  readonly keys: readonly string[];
  readonly moreKeys: boolean;
}

export interface UntimedSessions {
  /** Those that hold keys come first. */
  readonly sessions: readonly UntimedSession[];
  /** Whether there may be others. */
  readonly more: boolean;
}
