import { watchLauncher } from "./launcher.js";
import type { Supervisor } from "./supervisor.js";

const STOPPING = ["SIGINT", "SIGTERM", "SIGQUIT"] as const;
const FORWARDED = ["SIGHUP", "SIGUSR1", "SIGUSR2", "SIGWINCH"] as const;

/** Takes over this process's signals for good, and passes them to whichever command is running. */
export class SignalRelay {
  readonly #controller = new AbortController();
  #supervisor: Supervisor | undefined;
  #stoppedBy: NodeJS.Signals | undefined;

  constructor() {
    for (const signal of STOPPING) process.on(signal, () => this.#stop(signal));
    for (const signal of FORWARDED) process.on(signal, () => this.#forward(signal));
    void watchLauncher(() => this.#stoppedBy ?? this.#stop("SIGTERM"));
  }

  /** Aborts when the user asks to stop. */
  get stopping(): AbortSignal {
    return this.#controller.signal;
  }

  get stoppedBy(): NodeJS.Signals | undefined {
    return this.#stoppedBy;
  }

  attach(supervisor: Supervisor | undefined): void {
    this.#supervisor = supervisor;
    if (this.#stoppedBy) supervisor?.stop(this.#stoppedBy);
  }

  #stop(signal: NodeJS.Signals): void {
    this.#stoppedBy ??= signal;
    this.#supervisor?.stop(signal);
    this.#controller.abort();
  }

  #forward(signal: NodeJS.Signals): void {
    const delivered = this.#supervisor?.forward(signal);
    // With no command to take it as "reload", it can only mean that the terminal has closed.
    if (!delivered && signal === "SIGHUP") this.#stop(signal);
  }
}
