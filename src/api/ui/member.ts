import type { StatusReply } from "../../protocol/generated/peer_pb.js";
import type { TimingMember } from "../admin/member.js";

/** The dashboard only reads. */
export interface UiMember extends TimingMember {
  readonly diskStalled: boolean;
  readonly ended: Promise<unknown>;
  readonly statusPoll: { moreWarnings: () => string[]; call(): Promise<ReadonlyMap<bigint, StatusReply>> };
}
