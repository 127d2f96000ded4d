/** The text of anything that was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The system's code for a failure, such as `ENOSPC`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** Every expected failure has a `kind`. An error without one is a bug. */
export function kindOf(error: unknown): string | undefined {
  return error instanceof Error && "kind" in error && typeof error.kind === "string" ? error.kind : undefined;
}

/** A flag or option that cannot be used as given. The message names it and says what would work. */
export class OptionError extends Error {
  override readonly name = "OptionError";
  readonly kind = "option";
}

/** An expected failure that is only reported: no caller needs a class to tell it from others. */
export class OperationError extends Error {
  override readonly name = "OperationError";

  constructor(
    readonly kind: string,
    message: string,
  ) {
    super(message);
  }
}
