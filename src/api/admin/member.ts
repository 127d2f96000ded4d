import type { Edit } from "../../member/membership/edits.js";
import type { Survey } from "../../member/status.js";
import type { Configuration } from "../../protocol/generated/configuration_pb.js";
import type { Finding } from "../../protocol/generated/integrity_pb.js";
import type { ApiMember } from "../member.js";

/** A member that tells how long a contender's lease or session has left. */
export interface TimingMember extends ApiMember {
  readonly consul: { remainingMs(session: string): number | undefined };
  leaseRemainingMs(lease: bigint): number | undefined;
}

export interface AdminMember extends ApiMember {
  readonly isLeader: boolean;
  readonly diskStalled: boolean;
  readonly voterCount: number;
  readonly committedConfiguration: Configuration;
  readonly watches: { readonly count: number };
  survey(): Promise<Survey | undefined>;
  drawId(): bigint;
  init(): boolean;
  change(edit: Edit): Promise<Configuration>;
  trust(member: bigint): Promise<{ finding: Finding; opinions: readonly { id: bigint; hash: bigint }[] }>;
}
