// All that the engine needs of the network. io/http.ts is the real one.
import type { Signal } from "../../signals.js";

export interface Request {
  readonly method: "GET" | "POST" | "PUT";
  readonly path: string;
  readonly body?: unknown;
  /** The idle connections are suspect, so it needs a new one. */
  readonly fresh?: boolean;
  /** On the monotonic clock: the last moment at which it is of use, which a Retry-After does not put off. */
  readonly dueMs?: number | undefined;
  /** Makes it a stream: called when that opens, and whenever it carries something. */
  readonly onActivity?: () => void;
}

export interface Answer {
  readonly status: number;
  /** Parsed, if it is JSON. */
  readonly body: unknown;
  /** The Date header: the API server's own clock. */
  readonly date: string | undefined;
  /** The Retry-After header. */
  readonly retryAfter?: string | undefined;
}

export interface Transport {
  /** The URL, for messages. */
  readonly server: string;
  /** Why requests go unanswered at present, as far as it knows. */
  readonly silence: string;
  /** One attempt, with no time limit. Rejects with `TransportError`, or for credentials with `AuthError`. */
  send(request: Request, signal: Signal): Promise<Answer>;
  close(): void;
}

export class TransportError extends Error {
  constructor(
    message: string,
    /** Nothing listens there, or TLS cannot work as it is set up. */
    readonly refused = false,
  ) {
    super(message);
  }
}

export type Fields = Readonly<Record<string, unknown>>;

/** Reads parsed JSON or YAML of any shape. */
export function fieldsOf(value: unknown): Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? (value as Fields) : {};
}

export function textIn(value: unknown): string {
  return typeof value === "string" ? value : "";
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** What the server gave as its reason. */
export function errorTextOf({ status, body }: Answer): string {
  const message = textIn(fieldsOf(body).message).slice(0, 1000);
  return message === "" ? `status ${status}` : `status ${status}: ${message}`;
}
