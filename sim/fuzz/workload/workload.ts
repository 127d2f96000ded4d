import { checkFencing, checkWatch, checkWrites } from "../../check/history.js";
import { checkRegister } from "../../check/linearizability.js";
import { outcomeOf } from "../../check/register-call.js";
import type { ClientHost } from "../../client-host.js";
import type { Dice } from "../../random.js";
import type { World } from "../../world.js";
import type { ClockRates } from "../cluster.js";
import { RESTART_MS } from "../storm.js";
import { type Actor, Records, think } from "./activity.js";
import { contend, ELECTION_PREFIX, fencedWrites } from "./elections.js";
import { operate } from "./operator.js";
import { useRegisters } from "./registers.js";
import { residentWatches } from "./resident-watch.js";
import { watch } from "./watches.js";

export const REQUEST_TIMEOUT_MAX_MS = 6000;

/** The clients of one seed: a few processes, each replaced when it dies, and the checks of their histories. */
export class Workload {
  readonly records = new Records();
  /** Of the elections. */
  readonly names: string[];
  readonly #stopping = new AbortController();
  readonly #hosts: (ClientHost | undefined)[];
  readonly #thinkMaxMs: number;

  constructor(
    private readonly world: World,
    private readonly dice: Dice,
    private readonly clockRates: ClockRates,
  ) {
    this.#hosts = Array.from({ length: dice.integer(2, 4) });
    this.#thinkMaxMs = dice.magnitude(250, 2000);
    this.names = Array.from(
      { length: this.#hosts.length === 4 ? dice.integer(1, 2) : 1 },
      (_, n) => ELECTION_PREFIX + n,
    );
  }

  begin(): void {
    this.world.observers.push(residentWatches(this.world, this.records));
    operate(this.world, this.dice.fork(), this.#stopping.signal);
    this.#supervise();
  }

  /** Writing stops. Watches and campaigns go on. */
  stopWriting(): void {
    this.#stopping.abort();
  }

  check(): void {
    const { world, records } = this;
    const { changes } = world.ledger;
    for (const [key, history] of records.registers) {
      const known = history.filter(({ type, returnedAt }) => type !== "read" || returnedAt !== undefined);
      const { verdict, explanation } = checkRegister(known);
      if (verdict !== "ok")
        world.fail("linearizability", `the history of ${key} is ${verdict}: ${explanation}`);
    }
    world.report("no write lost", checkWrites(records.writes, changes));
    for (const record of records.watches) world.report("watches", checkWatch(record, changes));
    world.report("fencing", checkFencing(fencedWrites(changes)));
  }

  #supervise(): void {
    for (const [slot, host] of this.#hosts.entries()) if (!host?.alive) this.#hosts[slot] = this.#spawn(slot);
    this.world.time.after(RESTART_MS, () => this.#supervise());
  }

  #spawn(slot: number): ClientHost {
    const { world, records } = this;
    const dice = this.dice.fork();
    const first = dice.integer(0, world.machines.length - 1);
    const endpoints = [...world.machines.slice(first), ...world.machines.slice(0, first)];
    const host = world.addClient(`web${world.clients.length + 1}`, {
      // A client with one endpoint stays with a member that the others have left behind.
      endpoints: dice.chance(0.25) ? endpoints.slice(0, 1) : endpoints,
      clockRate: this.clockRates(),
      timeoutMs: dice.between(1500, REQUEST_TIMEOUT_MAX_MS),
    });
    void this.#run({ world, host, dice, records, stopping: this.#stopping.signal }, slot);
    return host;
  }

  async #run(actor: Actor, slot: number): Promise<void> {
    while (typeof (await actor.host.connect().catch(outcomeOf)) === "string") await think(actor, 300);
    void useRegisters(actor, this.#thinkMaxMs);
    if (actor.dice.chance(0.6)) void watch(actor);
    void contend(actor, this.names[slot % this.names.length] ?? "", `slot${slot}`);
  }
}
