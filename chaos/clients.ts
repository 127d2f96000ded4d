// The clients' processes, as the run sees them.
import { type ChildProcess, fork } from "node:child_process";
import { openSync } from "node:fs";
import { join } from "node:path";
import { endOnExit } from "../harness/servers.js";
import type { Dice } from "../sim/random.js";
import { present } from "../src/base/assert.js";
import { LOCKS, type News, type Order } from "./client/protocol.js";
import type { Judge } from "./judge/judge.js";
import type { Seat, Surroundings } from "./member.js";
import { nodeFlagsFor } from "./planted/defects.js";
import { isFrozen } from "./proc.js";
import { retry } from "./time.js";

export const CLIENT_NAMES = ["p", "q", "r", "s"];

export class Clients {
  readonly names = CLIENT_NAMES;
  readonly #children = new Map<string, ChildProcess>();
  readonly #finished = new Set<string>();

  constructor(
    private readonly surroundings: Surroundings,
    private readonly judge: Judge,
  ) {}

  start(seats: readonly Seat[], fromRevision: bigint): void {
    const { options, journal, network, logs } = this.surroundings;
    const urls = seats.map(({ relayed }) => relayed.url);
    for (const [position, name] of this.names.entries()) {
      const log = openSync(join(logs, `${name}.log`), "a");
      const child = fork(new URL("client/main.js", import.meta.url), {
        serialization: "advanced",
        stdio: ["ignore", log, log, "ipc"],
        execArgv: nodeFlagsFor(options.planted, name),
      });
      endOnExit(child);
      this.#children.set(name, child);
      network.pids.set(name, child.pid ?? 0);
      child.on("message", (batch: News[]) => {
        for (const news of batch) {
          if (news.type === "finished") this.#finished.add(name);
          else this.judge.hear(name, news);
        }
      });
      child.on("exit", (code, signal) =>
        journal.report("no halt", `client ${name} exited with ${signal ?? `code ${code}`}; see ${name}.log`),
      );
      const brief = {
        name,
        // Each begins on another member.
        endpoints: [...urls.slice(position), ...urls.slice(0, position)],
        originMs: journal.originMs,
        seed: options.seed + position,
        rate: options.rate / this.names.length,
        fromRevision,
      };
      this.#order(name, { type: "begin", brief });
    }
  }

  /** Freezes a holder that is about to use the resource, and wakes it once a successor has. */
  async freezeHolder(dice: Dice): Promise<void> {
    const { journal, options } = this.surroundings;
    const [name, lock] = [dice.pick(this.names), dice.pick(LOCKS)];
    const child = present(this.#children.get(name), "the clients have started");
    const { locks } = this.judge;
    this.#order(name, { type: "freeze", lock });
    await retry(`${name} to win ${lock}`, options.patienceMs, () => isFrozen(child.pid));
    await journal.during([name], "freeze-holder", `${name} frozen while it holds ${lock}`, async () => {
      const frozenAtMs = journal.nowMs;
      await retry(`a successor to ${name}`, options.patienceMs, () =>
        locks.usedSince(lock, name, frozenAtMs),
      );
      child.kill("SIGCONT");
    });
  }

  async finish(): Promise<void> {
    for (const name of this.names) this.#order(name, { type: "finish" });
    const { patienceMs } = this.surroundings.options;
    await retry("the clients to finish", patienceMs, () => this.#finished.size === this.names.length);
  }

  #order(name: string, order: Order): void {
    // A client that has died is reported by its exit.
    this.#children.get(name)?.send(order, () => {});
  }
}
