import { type Configuration, Role } from "../wire/generated/configuration_pb.js";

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

  hasQuorum(counts: (voter: bigint) => boolean): boolean {
    return this.voters.filter(counts).length >= this.quorum;
  }

  /** The highest value that a quorum of voters has reached. */
  reachedByQuorum(reachedBy: (voter: bigint) => number): number {
    return this.voters.map(reachedBy).sort((a, b) => b - a)[this.quorum - 1] ?? 0;
  }
}
