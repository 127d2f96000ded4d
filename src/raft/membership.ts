import { type Configuration, Role } from "../protocol/generated/configuration_pb.js";

export function votesIn({ members }: Configuration, id: bigint): boolean {
  return members.some((member) => member.id === id && member.role === Role.VOTER);
}

/** One member's view of a configuration. Every question of who votes is answered here. */
export class Membership {
  readonly voters: readonly bigint[];
  /** Every other member, voter or not. */
  readonly peers: readonly bigint[];

  constructor(
    readonly self: bigint,
    readonly configuration: Configuration,
  ) {
    const { members } = configuration;
    this.voters = members.filter(({ role }) => role === Role.VOTER).map(({ id }) => id);
    this.peers = members.map(({ id }) => id).filter((id) => id !== self);
  }

  get quorum(): number {
    return Math.floor(this.voters.length / 2) + 1;
  }

  isVoter(id: bigint): boolean {
    return this.voters.includes(id);
  }

  /** Whether `next` is the following version, and differs by one voter at most. */
  mayBecome(next: Membership): boolean {
    const changed = [...this.voters, ...next.voters].filter((id) => this.isVoter(id) !== next.isVoter(id));
    return next.configuration.version === this.configuration.version + 1n && changed.length <= 1;
  }

  hasQuorum(counts: (voter: bigint) => boolean): boolean {
    return this.voters.filter(counts).length >= this.quorum;
  }

  /** The highest value that a quorum of voters has reached. */
  reachedByQuorum(reachedBy: (voter: bigint) => number): number {
    return this.voters.map(reachedBy).sort((a, b) => b - a)[this.quorum - 1] ?? 0;
  }
}
