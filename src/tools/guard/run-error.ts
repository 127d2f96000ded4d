/** Why a command was not run under a tenure, or not to its end. */
export type RunFailure = "not-found" | "not-executable" | "no-process" | "unsupported" | "busy" | "lost";

export class RunError extends Error {
  override readonly name = "RunError";
  readonly kind: RunFailure;

  constructor(kind: RunFailure, message: string) {
    super(message);
    this.kind = kind;
  }
}
