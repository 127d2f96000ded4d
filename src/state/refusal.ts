import type { AuthRefusalReason } from "./auth/reasons.js";

export type RefusalReason =
  "compacted" | "future-revision" | "key-not-found" | "lease-exists" | "lease-not-found" | AuthRefusalReason;

/** The state's answer to a request that it cannot carry out. Nothing was changed. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(readonly reason: RefusalReason) {
    super(reason);
  }
}
