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

/** Why a member takes no request at all. */
export type OutOfService = Extract<UnavailableReason, "stopped" | "withdrawn">;

/** This member cannot serve the request now. Another member, or a later try, may. */
export class Unavailable extends Error {
  override readonly name = "Unavailable";

  constructor(readonly reason: UnavailableReason) {
    super(reason);
  }
}

const shared = new Map<UnavailableReason, Unavailable>();

/** One error for each reason. Making a new one costs more than the write that it would shed. */
export function unavailable(reason: UnavailableReason): Unavailable {
  const error = shared.get(reason) ?? new Unavailable(reason);
  shared.set(reason, error);
  return error;
}
