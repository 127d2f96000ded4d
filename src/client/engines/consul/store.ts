import { Backoff } from "../../../base/backoff.js";
import { mark } from "../../../base/coverage.js";
import { formatDuration } from "../../../base/duration.js";
import type { Keys, Outcome, Plan, Read, Store, Watching } from "../../engine.js";
import { RequestError, UnavailableError } from "../../errors.js";
import type { WatchEvent } from "../../kv-api.js";
import type { Lease } from "../../lease.js";
import { pause } from "../../runtime.js";
import { type MaybeSignal, Scope, scoped } from "../../signals.js";
import { keyText } from "./keys.js";
import {
  assumptionsOf,
  checkPlan,
  entryOf,
  holds,
  type Known,
  keysToRead,
  operationsOf,
  resultsOf,
  spanOf,
} from "./plan.js";
import type { Requests } from "./requests.js";
import { watch } from "./watch.js";
import {
  committedOf,
  type Operation,
  readRequest,
  type Snapshot,
  type Span,
  type Stored,
  snapshotOf,
  transactionRequest,
  unchanged,
} from "./wire.js";

/** Before 1.14 Consul takes 64, and says so itself. */
const OPERATIONS_MAX = 128;
const CONFLICT_PAUSE = { firstMs: 4, maxMs: 250 };

interface Fence {
  readonly lease: Lease;
  /** They hold only while the tenure stands. */
  readonly checks: readonly Operation[];
}

export class ConsulStore implements Store {
  constructor(
    private readonly requests: Requests,
    private readonly fence?: Fence,
  ) {}

  async transact(plan: Plan, signal: MaybeSignal): Promise<Outcome> {
    checkPlan(plan);
    const [only, second] = plan.success;
    if (plan.compare.length === 0 && only?.type === "get" && !second) return this.#get(only, signal);
    const { clock, timeoutMs } = this.requests.network;
    const endMs = clock.monotonicMs() + timeoutMs;
    const backoff = new Backoff(CONFLICT_PAUSE);
    const assumed = assumptionsOf(plan);
    const early = assumed.size > 0 && (await this.#attempt(plan, assumed, signal));
    if (early) return early;
    do {
      const outcome = await this.#attempt(plan, new Map(), signal);
      if (outcome) return outcome;
      mark("consul: a transaction's keys changed under it");
      await pause(this.requests.network, backoff.next(), signal ?? new Scope());
    } while (clock.monotonicMs() < endMs);
    throw new UnavailableError(
      `for ${formatDuration(timeoutMs)}, others changed the keys of a transaction before it could commit`,
    );
  }

  watch(keys: Keys, fromRevision: bigint, watching: Watching): AsyncIterable<WatchEvent<Uint8Array>> {
    return watch(this.requests, spanOf(keys), fromRevision, watching);
  }

  async #get(step: Read, signal: MaybeSignal): Promise<Outcome> {
    const { after, limit = Infinity } = step;
    const snapshot = await this.#read(spanOf(step), signal);
    // A tenure that stands after the read stood during it.
    if (this.fence) await this.#commit([], [], signal);
    const all = snapshot.entries.map(entryOf).filter(({ key }) => !after || Buffer.compare(key, after) > 0);
    const result = { entries: all.slice(0, limit), more: all.length > limit };
    return { succeeded: true, revision: snapshot.index, results: [result] };
  }

  /** Resolves to `undefined`, having done nothing, if a key changed after it was read. */
  async #attempt(plan: Plan, known: Known, signal: MaybeSignal): Promise<Outcome | undefined> {
    let revision = 0n;
    const saw = (index: bigint): void => {
      if (index > revision) revision = index;
    };
    const learn = (keys: string[]): Promise<unknown> =>
      Promise.all(
        [...new Set(keys)]
          .filter((key) => !known.has(key))
          .map(async (key) => {
            const { entries, index } = await this.#read({ key, prefix: false }, signal);
            known.set(key, entries[0]);
            saw(index);
          }),
      );

    if (plan.compare.length > 0) await learn(plan.compare.map(({ key }) => keyText(key)));
    const succeeded = plan.compare.every((condition) => holds(condition, known));
    const steps = succeeded ? plan.success : plan.failure;
    const operations = operationsOf(steps);
    await learn(keysToRead(steps));
    const guards = [...known].map(([key, entry]) => unchanged(key, entry));
    const stored = await this.#commit(guards, operations, signal);
    if (!stored) return undefined;

    const revisionRead = revision;
    if (steps.some(({ type }) => type === "put")) for (const entry of stored) saw(entry.modRevision);
    const deletion = steps.find(({ type }) => type === "delete");
    // Consul does not say at which index it deleted. The write is made, so this read may not fail it.
    if (deletion && revision === revisionRead)
      await this.#read(spanOf(deletion), signal).then(({ index }) => saw(index), ignore);
    return { succeeded, revision, results: resultsOf(steps, known, stored) };
  }

  #read(span: Span, signal: MaybeSignal): Promise<Snapshot> {
    return scoped([signal, this.fence?.lease.signal], async (scope) =>
      snapshotOf(await this.requests.ask(readRequest(span), { signal: scope, guard: this.#guard })),
    );
  }

  /** Resolves to `undefined` if a guard failed. A write that is on its way is seen out, even if the lease ends. */
  async #commit(
    guards: readonly Operation[],
    rest: readonly Operation[],
    signal: MaybeSignal,
  ): Promise<readonly Stored[] | undefined> {
    const { requests, fence } = this;
    const checks = fence?.checks ?? [];
    const operations = [...checks, ...guards, ...rest];
    if (operations.length > OPERATIONS_MAX) {
      throw new RequestError(
        `this transaction takes ${operations.length} of Consul's operations, and the limit is ${OPERATIONS_MAX}: ` +
          "a put or a key that is read or compared takes 1, and a delete or the fence 2",
      );
    }
    const request = transactionRequest(operations);
    const guard = this.#guard;
    const response = await (rest.length > 0
      ? requests.write(request, { signal, guard })
      : scoped([signal, fence?.lease.signal], (scope) => requests.ask(request, { signal: scope, guard })));
    const { results, refused } = committedOf(operations, response);
    if (!refused) return results;
    if (fence && refused.at < checks.length) {
      fence.lease.fail({ kind: "refused", detail: `Consul refused a request: ${refused.why}` });
    }
    if (refused.at < checks.length + guards.length) return undefined;
    throw new RequestError(`Consul refused the transaction: ${refused.why}`);
  }

  readonly #guard = (): void => this.fence?.lease.check();
}

function ignore(): void {}
