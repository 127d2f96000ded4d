import type { Access } from "../../state/auth/access.js";
import type { Metadata } from "../service.js";

export interface Answer {
  readonly status: number;
  readonly contentType: string;
  readonly body: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export interface Route {
  readonly method: "GET" | "POST";
  /**
   * Takes the JSON of a POST, or the query of a GET. Every expected failure is an answer. `guardRoutes` adds
   * what the caller may do, unless auth is off or the route is open to anyone.
   */
  answer(
    body: Readonly<Record<string, unknown>>,
    metadata?: Metadata,
    access?: Access,
  ): Answer | Promise<Answer>;
}

export function json(status: number, value: object): Answer {
  return { status, contentType: "application/json", body: `${JSON.stringify(value)}\n` };
}

export function failure(status: number, kind: string, error: string): Answer {
  return json(status, { kind, error });
}
