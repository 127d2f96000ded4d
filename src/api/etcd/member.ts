import type { Edit } from "../../member/membership/edits.js";
import type { Watches } from "../../member/watches/watches.js";
import type { Configuration } from "../../protocol/generated/configuration_pb.js";
import type { Actor } from "../../protocol/generated/users_pb.js";
import type { ApiMember } from "../member.js";

export interface EtcdMember extends ApiMember {
  readonly run: bigint;
  readonly term: number;
  readonly appliedPosition: { readonly index: number; readonly term: number };
  readonly watches: Pick<Watches, "open">;
  readonly renewalsCrowded: boolean;
  onWithdrawn(listener: () => void): () => void;
  renew(lease: bigint, actor: Actor): Promise<number>;
  leaseRemainingMs(lease: bigint): number | undefined;
  drawId(): bigint;
  change(edit: Edit): Promise<Configuration>;
  moveLeader(successor: bigint): Promise<void>;
  disarm(member: bigint): Promise<void>;
}
