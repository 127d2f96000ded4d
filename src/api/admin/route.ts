import type { Metadata } from "../service.js";

export interface Answer {
  readonly status: number;
  readonly contentType: string;
  readonly body: string;
}

export interface Route {
  readonly method: "GET" | "POST";
  /** Takes the JSON of a POST. Every expected failure is an answer. */
  answer(body: Readonly<Record<string, unknown>>, metadata?: Metadata): Answer | Promise<Answer>;
}

export function json(status: number, value: object): Answer {
  return { status, contentType: "application/json", body: `${JSON.stringify(value)}\n` };
}

export function failure(status: number, kind: string, error: string): Answer {
  return json(status, { kind, error });
}
