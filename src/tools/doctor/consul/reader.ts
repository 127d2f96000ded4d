import { systemClock } from "../../../base/clock.js";
import { messageOf } from "../../../base/errors.js";
import type { Response, Transport } from "../../../client/engines/consul/transport.js";
import { shown } from "../../../client/engines/consul/verdict.js";
import { parse } from "../../../client/engines/consul/wire.js";
import { type Signal, scoped } from "../../../client/signals.js";
import type { ReadFailure } from "./facts.js";

/** An agent that knows no leader waits 7 s for one before it says so. */
const ANSWER_MAX_MS = 10_000;

/** Reads from agents, and keeps a list of what it could not. */
export class Reader {
  readonly failures: ReadFailure[] = [];

  constructor(
    private readonly transport: Transport,
    readonly signal: Signal,
  ) {}

  /** A request that brought no answer has the status 0, and the reason as its body. */
  get(origin: string, path: string): Promise<Response> {
    return scoped([this.signal], (scope) => {
      scope.after(systemClock, ANSWER_MAX_MS, () => scope.abort());
      return this.transport.send(origin, { method: "GET", path }, scope);
    }).catch((error) => ({ status: 0, index: undefined, body: messageOf(error) }));
  }

  /** The list in an answer, or in its `Servers`. Autopilot answers 429 when the cluster is unhealthy. */
  listIn<Item>(response: Response, what: string, code: ReadFailure["code"] = "unread"): Item[] | undefined {
    const { status, body } = response;
    if (status === 200 || status === 429) {
      try {
        const json = parse<Item[] | { Servers?: Item[] | null }>(response);
        const list = Array.isArray(json) ? json : json.Servers;
        if (list === null || Array.isArray(list)) return list ?? [];
      } catch {
        // Reported below, with what it said.
      }
    }
    const reason = status === 0 ? body : `it answered ${status}, ${JSON.stringify(shown(body))}`;
    this.failures.push({ code: status === 403 ? "denied" : code, what, reason });
    return undefined;
  }
}
