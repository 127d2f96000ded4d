/** Only after "timeout", "leader-lost" and "stopped" may a refused write still take effect. */
export type UnavailableReason =
  | "no-leader"
  | "leader-lost"
  | "timeout"
  | "stopped"
  | "overloaded"
  | "no-space"
  | "too-many-leases"
  | "withdrawn"
  | "not-leader"
  | "bad-transferee";

/** This member cannot serve the request now. Another member, or a later try, may. */
export class Unavailable extends Error {
  override readonly name = "Unavailable";

  constructor(readonly reason: UnavailableReason) {
    super(reason);
  }
}
