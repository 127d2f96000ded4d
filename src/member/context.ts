import type { Clock } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import type { Raft } from "../raft/raft.js";
import type { Newcomer } from "./membership/edits.js";
import type { Body } from "./peers/codec.js";
import type { Settings } from "./settings.js";

/** What every part of one member shares. It holds no part. */
export interface Context {
  /** Provisional until the member has entered a cluster. */
  readonly id: bigint;
  readonly self: Newcomer;
  /** Drawn at each start, so that an answer meant for an earlier run of this member is not taken. */
  readonly origin: bigint;
  readonly raft: Raft;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly settings: Settings;
  /** False once the member has stopped. */
  readonly running: boolean;
  /** Sends to a peer, in the present term. The message may be lost. */
  send(to: bigint, body: Body): void;
  /** Asks for a turn of the member's loop. */
  wake(): void;
  /** Stops the member for good. */
  fail(error: unknown): void;
}
