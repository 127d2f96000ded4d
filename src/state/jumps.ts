import { Numbering } from "../protocol/generated/snapshot_pb.js";

/** Of the jumps that are remembered. It decides what an entry does, so it must never change. */
export const JUMPS_MAX = 256;

/** Revisions are exact up to 2^53. This leaves 10^15 of them, and the clock reaches it in the year 2223. */
export const JUMP_MAX = 8n * 10n ** 15n;

export interface Jump {
  /** The revision and Consul's index before it. */
  readonly revision: number;
  readonly consulIndex: number;
  readonly to: number;
}

/**
 * The stretches of numbers that this history has passed over. A client that names one of those has seen writes of
 * another history, such as the one that an old copy of a directory replaced. It never changes, so holding it freezes it.
 */
export class Jumps {
  constructor(
    readonly numbering = Numbering.UNDECIDED,
    /** Oldest first. */
    readonly list: readonly Jump[] = [],
  ) {}

  with(jump: Jump): Jumps {
    return new Jumps(this.numbering, [...this.list, jump].slice(-JUMPS_MAX));
  }

  skippedRevision(revision: number): boolean {
    return this.list.some((jump) => jump.revision < revision && revision < jump.to);
  }

  skippedConsulIndex(index: number): boolean {
    return this.list.some((jump) => jump.consulIndex < index && index < jump.to);
  }

  /**
   * The jump that a watch from this revision would begin inside. A client resumes just after the last revision that it
   * saw, and the library just before the first that it wants, so both ends of a stretch are fair starts.
   */
  aroundWatchFrom(revision: number): Jump | undefined {
    return this.list.find((jump) => jump.revision < revision - 1 && revision + 1 < jump.to);
  }
}
