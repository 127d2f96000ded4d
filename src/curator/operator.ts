import { type Clock, sleep } from "../base/clock.js";
import { CuratorError, STATUS } from "./errors.js";
import { parseObject } from "./http/body.js";
import { QUIET_MAX_MS } from "./http/streams.js";
import type { NodeView } from "./registry/node.js";
import type { Page } from "./registry/queries.js";
import type { NodeEvent } from "./registry/watches.js";
import type { Remote, RemoteRequest } from "./remote.js";

/** Longer than an election after a crash, at the default TTL. */
const PATIENCE_MS = 15_000;
/** A write may wait for a leader and then for the store. */
const ANSWER_MAX_MS = { read: 4000, write: 8000 };
const PAUSE_MS = 250;

function isPassing(error: unknown): error is CuratorError {
  return error instanceof CuratorError && STATUS[error.kind] > STATUS.internal;
}

/** What `tenure node` calls. Answers are taken to have the shapes that the routes promise. */
export class Operator {
  constructor(
    private readonly clock: Clock,
    private readonly remote: Remote,
    private readonly token: string | undefined,
  ) {}

  /** Goes round the copies. A write is sent again only if it certainly had no effect. */
  call<Answer>(method: string, path: string, body?: object): Promise<Answer> {
    const request = this.#request(method, path, body);
    return this.#persist(method === "GET", async () => (await this.remote.call(request)) as Answer);
  }

  async list(filters: [string, string][]): Promise<NodeView[]> {
    const nodes: NodeView[] = [];
    for (let after: string | null = ""; after !== null; ) {
      const page: Page = await this.call(
        "GET",
        `/v1/nodes?${new URLSearchParams([...filters, ["after", after]])}`,
      );
      nodes.push(...page.nodes);
      after = page.next;
    }
    return nodes;
  }

  /** Once it has begun, it resumes through outages of any length. `onStale` is told of each that lasts. */
  async *watch(node: string | undefined, onStale: (error: Error) => void): AsyncGenerator<NodeEvent> {
    let last: { readonly sequence?: number; readonly check?: number } = {};
    let state: "starting" | "live" | "stale" = "starting";
    for (; ; await sleep(this.clock, PAUSE_MS)) {
      const query = new URLSearchParams({
        ...(node !== undefined && { node }),
        ...(last.sequence !== undefined && { after: String(last.sequence) }),
        ...(last.check !== undefined && { check: String(last.check) }),
      });
      try {
        for await (const event of this.#events(`/v1/watch?${query}`)) {
          state = "live";
          if (event.type === "reset") last = {};
          else if ("sequence" in event) last = event;
          yield event;
        }
        this.remote.nextCopy();
      } catch (error) {
        if (state === "starting" || !isPassing(error)) throw error;
        if (state === "live") onStale(error);
        state = "stale";
      }
    }
  }

  /** Ends when the stream breaks or falls silent. */
  async *#events(path: string): AsyncGenerator<NodeEvent> {
    const answer = await this.#persist(true, () => this.remote.stream(this.#request("GET", path)));
    let rest = "";
    const chunks: AsyncIterator<string> = answer.setEncoding("utf8")[Symbol.asyncIterator]();
    try {
      for (;;) {
        const silence = this.clock.after(2 * QUIET_MAX_MS, () => answer.destroy());
        const chunk = await chunks.next().catch(() => undefined);
        silence.cancel();
        if (!chunk || chunk.done) return;
        const lines = (rest + chunk.value).split("\n");
        rest = lines.pop() ?? "";
        for (const line of lines) yield parseObject(line) as NodeEvent;
      }
    } finally {
      answer.destroy();
    }
  }

  #request(method: string, path: string, body?: object): RemoteRequest {
    return {
      method,
      path,
      body: body ? JSON.stringify(body) : "",
      authorization: this.token === undefined ? undefined : `Bearer ${this.token}`,
      limitMs: method === "GET" ? ANSWER_MAX_MS.read : ANSWER_MAX_MS.write,
    };
  }

  async #persist<T>(repeatable: boolean, attempt: () => Promise<T>): Promise<T> {
    const endMs = this.clock.monotonicMs() + PATIENCE_MS;
    for (let unreached = 0; ; this.remote.nextCopy()) {
      try {
        return await attempt();
      } catch (error) {
        if (!isPassing(error) || (error.kind === "unknown-outcome" && !repeatable)) throw error;
        // With no copy running there is no election to wait for.
        unreached = error.kind === "unavailable" ? unreached + 1 : 0;
        if (unreached >= this.remote.copies || this.clock.monotonicMs() >= endMs) throw error;
        if (unreached === 0) await sleep(this.clock, PAUSE_MS);
      }
    }
  }
}
