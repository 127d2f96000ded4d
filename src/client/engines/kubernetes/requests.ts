// Sends a request until it is answered. Every write of this engine is conditional, so a repeat of one that
// had already taken effect is merely a conflict.

import { Backoff } from "../../../base/backoff.js";
import { formatDuration } from "../../../base/duration.js";
import { ClosedError, UnavailableError } from "../../errors.js";
import { pause, type Runtime } from "../../runtime.js";
import { abortable, type MaybeSignal, Scope, type Signal, scoped } from "../../signals.js";
import { Throttle } from "./throttle.js";
import { type Answer, errorTextOf, type Request, type Transport, TransportError } from "./transport.js";

const PAUSE_AFTER_FAILURE = { firstMs: 100, maxMs: 1000 };
/** A silent attempt is hedged with another after this long. It stays open, since the server may only be slow. */
const HEDGE_AFTER = { firstMs: 1000, maxMs: 4000 };
const ATTEMPTS_OPEN_MAX = 3;

export class Requests {
  readonly #life = new Scope();
  readonly #throttle: Throttle;

  constructor(
    readonly transport: Transport,
    private readonly runtime: Runtime,
    private readonly timeoutMs: number,
  ) {
    this.#throttle = new Throttle(runtime.clock);
  }

  /** Resolves to any answer but "try later". With `failFast`, a refused connection is final. */
  call(request: Request, signal: MaybeSignal, failFast = false): Promise<Answer> {
    return scoped([signal, this.#life], (scope) =>
      abortable<Answer>(scope, (resolve, reject) => {
        let trouble = this.#throttle.reasonFor(request);
        const giveUp = (when: string): void =>
          reject(
            new UnavailableError(
              `cannot use Kubernetes at ${this.transport.server}${when}: ${trouble ?? this.transport.silence}`,
            ),
          );
        const attempt = async (fresh: boolean, open: Scope): Promise<void> => {
          try {
            const answer = await this.#send({ ...request, fresh }, open);
            if (answer.status < 500 && answer.status !== 429) return resolve(answer);
            trouble = errorTextOf(answer);
          } catch (error) {
            if (open.aborted) return;
            if (!(error instanceof TransportError)) return reject(error);
            trouble = error.message;
            if (failFast && error.refused) giveUp("");
          }
        };
        scope.after(this.runtime.clock, this.timeoutMs, () =>
          giveUp(` within ${formatDuration(this.timeoutMs)}`),
        );
        void this.#repeat(request, attempt, scope);
      }),
    );
  }

  /** One attempt, once the server's Retry-After allows it. */
  async once(request: Request, signal: Signal): Promise<Answer> {
    if (this.#throttle.holds(request)) await this.#throttle.wait(request, signal);
    signal.throwIfAborted();
    return this.#send(request, signal);
  }

  close(): void {
    this.#life.abort(new ClosedError());
    this.transport.close();
  }

  async #send(request: Request, signal: Signal): Promise<Answer> {
    const answer = await this.transport.send(request, signal);
    this.#throttle.note(request, answer);
    return answer;
  }

  async #repeat(
    request: Request,
    attempt: (fresh: boolean, open: Scope) => Promise<void>,
    call: Scope,
  ): Promise<void> {
    const afterFailure = new Backoff(PAUSE_AFTER_FAILURE);
    const hedgeAfter = new Backoff(HEDGE_AFTER);
    const silent: Scope[] = [];
    for (let fresh = false; !call.aborted; fresh = true) {
      if (this.#throttle.holds(request)) await this.#throttle.wait(request, call);
      if (call.aborted) return;
      if (silent.length === ATTEMPTS_OPEN_MAX) silent.shift()?.abort();
      const open = new Scope(call);
      void attempt(fresh, open).then(() => open.abort());
      await pause(this.runtime, hedgeAfter.next(), open);
      if (open.aborted) await pause(this.runtime, afterFailure.next(), call);
      else silent.push(open);
    }
  }
}
