import { present } from "../src/base/assert.js";
import { messageOf } from "../src/base/errors.js";
import type { Client, Tenure } from "../src/client/api.js";
import { createClient } from "../src/client/client.js";
import { type EtcdSettings, openEtcd } from "../src/client/engines/etcd/engine.js";
import type { Credentials } from "../src/protocol/access.js";
import { SimulatedConnection } from "./connection.js";
import type { Machine } from "./machine.js";
import { wrap } from "./observer.js";
import type { SimulatedClock } from "./time.js";
import type { World } from "./world.js";

export interface ClientOptions {
  /** In order of preference. Default: every machine. */
  readonly endpoints?: readonly Machine[];
  readonly clockRate?: number;
  readonly timeoutMs?: number;
  readonly auth?: Credentials;
}

/** A process that runs the production client library, on a clock of its own. */
export class ClientHost {
  readonly clock: SimulatedClock;
  readonly clockRate: number;
  /** What the library reported with no caller to tell. */
  readonly warnings: unknown[] = [];
  readonly #world: World;
  readonly #options: ClientOptions;
  #client: Client | undefined;
  #alive = true;

  constructor(
    world: World,
    readonly name: string,
    options: ClientOptions,
  ) {
    this.#world = world;
    this.#options = options;
    this.clockRate = options.clockRate ?? 1;
    this.clock = world.newClock(this.clockRate);
  }

  get client(): Client {
    return present(this.#client, `${this.name} has connected`);
  }

  get alive(): boolean {
    return this.#alive;
  }

  /** Every tenure that this client wins is recorded for the checkers. */
  async connect(): Promise<Client> {
    const world = this.#world;
    const { endpoints = world.machines, timeoutMs, auth } = this.#options;
    const settings: EtcdSettings & Parameters<typeof createClient>[1] = {
      auth,
      endpoints: endpoints.map(({ clientUrl }) => clientUrl),
      dial: (endpoint) => {
        const machine = world.machines.find(({ clientUrl }) => clientUrl === endpoint);
        return new SimulatedConnection(world, this, present(machine, "an endpoint is a machine's"));
      },
      ...{ clock: this.clock, random: world.dice.fork().random, timeoutMs, processName: this.name },
      warn: (error) => {
        this.warnings.push(error);
        world.timeline.note(this.name, `warns: ${messageOf(error)}`);
      },
    };
    const client = createClient(await openEtcd(settings), settings);
    this.#record(client);
    this.#client = client;
    return client;
  }

  crash(): void {
    this.#world.timeline.note(this.name, "is killed");
    this.#alive = false;
    this.clock.kill();
    for (const connection of this.#world.connections) if (connection.client === this) connection.close();
  }

  /** As SIGSTOP or a blocked event loop. */
  pause(): void {
    this.#world.timeline.note(this.name, "is paused");
    this.clock.pause();
  }

  /** As a closed laptop: the monotonic clock stops too. */
  suspend(): void {
    this.#world.timeline.note(this.name, "is suspended");
    this.clock.suspend();
  }

  resume(): void {
    if (this.clock.running || !this.#alive) return;
    this.#world.timeline.note(this.name, "resumes");
    const { suspended } = this.clock;
    this.clock.resume();
    if (suspended) this.#world.tenures.audit(this);
  }

  #record(client: Client): void {
    const won = <T extends Tenure | undefined>(tenure: T): T => {
      if (tenure) this.#world.tenures.won(this, tenure);
      return tenure;
    };
    wrap(client, "lock", (proceed) => proceed().then(won));
    wrap(client, "tryLock", (proceed) => proceed().then(won));
    wrap(client, "election", (proceed) => {
      const election = proceed();
      const run = election.run.bind(election);
      election.run = (options) => run({ ...options, leader: (tenure) => options.leader(won(tenure)) });
      return election;
    });
  }
}
