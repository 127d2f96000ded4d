import { OptionError } from "../../base/errors.js";
import type { Election, Holder, ObserveOptions, RunOptions } from "../api.js";
import { aBoolean, aFunction, aSignal, checkOptions } from "../checks.js";
import { type Context, guarded } from "../context.js";
import type { RequestOptions } from "../kv-api.js";
import { iterateUntil, type Signal } from "../signals.js";
import type { Candidate } from "./candidate.js";
import { isSameTenure } from "./holder.js";
import { Run } from "./run.js";

export class ElectionHandle implements Election {
  readonly name: string;
  readonly id: string;
  readonly #context: Context;
  readonly #candidate: Candidate;
  #running: { readonly run: Run; readonly ended: Promise<void> } | undefined;

  constructor(context: Context, candidate: Candidate) {
    this.name = candidate.name;
    this.id = candidate.id;
    this.#context = context;
    this.#candidate = candidate;
  }

  async run(options: RunOptions): Promise<void> {
    checkOptions("run()", options, {
      leader: aFunction,
      follower: aFunction,
      onError: aFunction,
      signal: aSignal,
    });
    aFunction("leader of run()", options.leader);
    this.#context.closing.throwIfAborted();
    if (this.#running) {
      throw new OptionError(
        `this handle of ${this.name} already runs; call client.election() again for a second candidate`,
      );
    }
    const run = new Run(this.#context, this.#candidate, options);
    const ended = run.run().finally(() => {
      this.#running = undefined;
    });
    this.#running = { run, ended };
    this.#context.track(ended);
    await ended;
  }

  async resign(): Promise<void> {
    await this.#running?.run.resign();
  }

  async leader(options: RequestOptions = {}): Promise<Holder | undefined> {
    checkOptions("leader()", options, { signal: aSignal });
    return this.#context.engine.holder(this.name, options.signal);
  }

  observe(options?: ObserveOptions & { vacancies?: false | undefined }): AsyncIterableIterator<Holder>;
  observe(options: ObserveOptions): AsyncIterableIterator<Holder | undefined>;
  observe(options: ObserveOptions = {}): AsyncIterableIterator<Holder | undefined> {
    checkOptions("observe()", options, { signal: aSignal, vacancies: aBoolean, onStale: aFunction });
    this.#context.closing.throwIfAborted();
    return iterateUntil([options.signal, this.#context.closing], (signal) => this.#changes(options, signal));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#running?.run.stop();
    await this.#running?.ended;
  }

  async *#changes(options: ObserveOptions, signal: Signal): AsyncGenerator<Holder | undefined> {
    const { engine, warn } = this.#context;
    let last: { holder: Holder | undefined } | undefined;
    const holders = engine.holders(this.name, {
      signal,
      onStale: (error) => void guarded(() => options.onStale?.(error), warn),
    });
    for await (const holder of holders) {
      if (last && isSameTenure(last.holder, holder) && last.holder?.value === holder?.value) continue;
      last = { holder };
      if (holder || options.vacancies) yield holder;
    }
  }
}
