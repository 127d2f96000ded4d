import type { Clock } from "../base/clock.js";
import type { Settings } from "../member/settings.js";
import type { Listed, MemberStatus } from "../member/status.js";
import type { OutOfService } from "../member/unavailable.js";
import type { Configuration } from "../protocol/generated/configuration_pb.js";
import type { StateView } from "../state/view.js";

/** What every API may read of its member. Each adds what it alone needs, in its own `member.ts`. */
export interface ApiMember {
  readonly id: bigint;
  readonly name: string;
  readonly clusterId: bigint;
  readonly formed: boolean;
  readonly featureLevel: number;
  readonly clock: Clock;
  readonly settings: Settings;
  /** A snapshot may replace it, so do not keep it. */
  readonly state: StateView;
  readonly leaderless: boolean;
  readonly withdrawn: boolean;
  readonly inDoubt: boolean;
  readonly outOfService: OutOfService | undefined;
  readonly authUnknown: boolean;
  onLeaderless(listener: () => void): () => void;
  confirmRead(): Promise<void>;
  confirmUsers(): Promise<void>;
  status(): MemberStatus;
  members(configuration?: Configuration): Listed[];
}
