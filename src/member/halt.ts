/** Why a member will not go on, when the cause is not its disk. */
export class HaltError extends Error {
  override readonly name = "HaltError";

  constructor(
    readonly kind: "rejected" | "unknown-entry",
    message: string,
  ) {
    super(message);
  }
}
