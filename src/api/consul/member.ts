import type { Edit, Newcomer } from "../../member/membership/edits.js";
import type { Survey } from "../../member/status.js";
import type { Configuration } from "../../protocol/generated/configuration_pb.js";
import type { Actor } from "../../protocol/generated/users_pb.js";
import type { Outcome } from "../../state/consul/outcome.js";
import type { ApiMember } from "../member.js";

export interface ConsulMember extends ApiMember {
  readonly term: number;
  /** 0 if this member knows of none. */
  readonly leader: bigint;
  readonly lastIndex: number;
  readonly committedConfiguration: Configuration;
  readonly description: Newcomer;
  readonly ended: Promise<unknown>;
  readonly consul: {
    readonly lastContactMs: number;
    /** With no outcome, anything may have changed. */
    onChange: ((outcome?: Outcome) => void) | undefined;
    renew(session: string, actor: Actor): Promise<Outcome>;
  };
  onWithdrawn(listener: () => void): () => void;
  isResponsive(id: bigint): boolean | undefined;
  survey(): Promise<Survey | undefined>;
  drawId(): bigint;
  change(edit: Edit): Promise<Configuration>;
}
