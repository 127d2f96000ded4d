/** Why a member will not go on, when the cause is not its disk. */
export class HaltError extends Error {
  override readonly name = "HaltError";

  constructor(
    readonly kind: "rejected" | "removed" | "lost" | "too-old" | "unknown-entry",
    message: string,
  ) {
    super(message);
  }
}

/** The next step for a member whose data directory can no longer stand for it. */
export function howToRejoin(name: string): string {
  return (
    `Put its own, latest data directory back. If that is gone, run \`tenure member remove ${name}\`, then ` +
    "start it on an empty directory with --join CLIENT_URL in place of --initial-cluster"
  );
}
