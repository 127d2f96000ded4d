// What Raft needs stored. Indexes and terms are numbers: at a million entries a second, 2^53 is 285 years away.

/** Names one entry for good: two logs that hold the same position agree up to it. */
export interface Position {
  readonly index: number;
  readonly term: number;
}

export const EntryKind = {
  /** Opens a leader's term. It has no data. */
  NOOP: 0,
  /** An encoded `Command` for the state machine. */
  COMMAND: 1,
  /** An encoded `Configuration`. It counts from when it is in a member's log, committed or not. */
  CONFIGURATION: 2,
} as const;

export interface Entry extends Position {
  /** An `EntryKind`, unless a later version wrote it. It fits one byte. */
  readonly kind: number;
  readonly data: Uint8Array;
}

export interface Vote {
  readonly term: number;
  /** 0 while this member has voted for nobody in the term. */
  readonly votedFor: bigint;
}

/** One group commit. Its parts must become durable in the order that they stand here. */
export interface Write {
  /** Present when it has changed. */
  readonly vote?: Vote;
  /** The whole log is void and goes on after this position, for which a snapshot is already durable. */
  readonly restartAfter?: Position;
  /** Consecutive. They replace whatever the log held from the first one's index on. */
  readonly entries: readonly Entry[];
  /** A hint that lets a restart apply without waiting for a leader. It may be stored late or not at all. */
  readonly commitIndex: number;
}
