/** Each kind of error, with its HTTP status. docs/curator.md lists them, and clients depend on them. */
export const STATUS = {
  invalid: 400,
  unauthenticated: 401,
  challenge: 401,
  forbidden: 403,
  "not-found": 404,
  "wrong-method": 405,
  "wrong-state": 409,
  "name-taken": 409,
  unreadable: 409,
  "too-large": 413,
  "too-many": 429,
  internal: 500,
  "unknown-outcome": 502,
  "no-leader": 503,
  unavailable: 503,
} as const;

export type ErrorKind = keyof typeof STATUS;

/** A request was refused or failed. Unless `kind` is `unknown-outcome` or `internal`, it had no effect. */
export class CuratorError extends Error {
  override readonly name = "CuratorError";

  constructor(
    readonly kind: ErrorKind,
    message: string,
    /** @internal Headers of the response that carries it. */
    readonly headers: Readonly<Record<string, string>> = {},
  ) {
    super(message);
  }
}

const QUOTED_MAX_CHARACTERS = 80;

/** Someone else's text, fit for a message. */
export function quote(value: unknown): string {
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > QUOTED_MAX_CHARACTERS ? `${text.slice(0, QUOTED_MAX_CHARACTERS)}...` : text;
}
