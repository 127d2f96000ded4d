import type { Frame } from "../../protocol/generated/peer_pb.js";
import type { Raft } from "../../raft/raft.js";

/**
 * A copy of a directory from when its member was the only voter elects itself, whatever has become of its cluster since.
 * While a member is the only voter, nobody else can lead or change the members. So a frame that shows either gives it away.
 */
export class ForkDetector {
  readonly #raft: Raft;
  /** Undefined unless this member is the only voter. Late frames of earlier leaders have no later term than this. */
  #aloneSinceTerm: number | undefined;

  constructor(raft: Raft) {
    this.#raft = raft;
    this.update();
  }

  update(): void {
    const { membership, term, incomplete } = this.#raft;
    const alone = membership.voters.length === 1 && membership.isVoter(membership.self) && !incomplete;
    this.#aloneSinceTerm = alone ? (this.#aloneSinceTerm ?? term) : undefined;
  }

  /** The frame must be from another member of this member's cluster. */
  isShownBy({ about, body, term }: Frame): boolean {
    this.update();
    if (this.#aloneSinceTerm === undefined) return false;
    const joinedLater = (about?.since ?? 0n) > this.#raft.membership.configuration.version;
    return joinedLater || (body.case === "append" && term > this.#aloneSinceTerm);
  }
}
