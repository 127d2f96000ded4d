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
    process.on("SIGTSTP", () => this.#suspend());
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

  /** On Ctrl-Z the command must stop too, or it would go on reading what is typed at the shell. */
  #suspend(): void {
    const freeze = (): void => {
      // With no listener the signal has its usual effect, and `kill` returns after `fg`.
      process.removeAllListeners("SIGTSTP").kill(process.pid, "SIGTSTP");
      process.on("SIGTSTP", () => this.#suspend());
    };
    if (this.#supervisor) this.#supervisor.suspend(freeze);
    else freeze();
  }

  #forward(signal: NodeJS.Signals): void {
    const delivered = this.#supervisor?.forward(signal);
    // With no command to take it as "reload", it can only mean that the terminal has closed.
    if (!delivered && signal === "SIGHUP") this.#stop(signal);
  }
}
