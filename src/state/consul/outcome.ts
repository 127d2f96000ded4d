import type { Session } from "../../protocol/generated/consul_pb.js";
import type { Text } from "../text.js";
import type { Pair } from "./tables.js";

/** Why a step failed. */
export type Fault =
  | "delayed"
  | "stale"
  | "held"
  | "not-held"
  | "no-session"
  | "missing"
  | "exists"
  | "other-session"
  | "other-index"
  | "too-large";

export interface Failure {
  /** The step's place in its transaction. */
  readonly at: number;
  readonly fault: Fault;
  /** The key as the step found it. */
  readonly found: Pair | undefined;
}

/** What one entry did. */
export class Outcome {
  /** What it changed. */
  readonly keys: Text[] = [];
  readonly sessions: string[] = [];
  readonly timers: string[] = [];

  /** What each step of a transaction shows. If any failed, nothing was changed. */
  readonly shown: (readonly Pair[])[] = [];
  readonly failures: Failure[] = [];
  /** The session that was made or renewed. */
  session: Session | undefined;
}
