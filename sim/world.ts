import { present } from "../src/base/assert.js";
import { FEATURE_LEVEL, VERSION } from "../src/base/version.js";
import { CLOCK_RATE_MARGIN } from "../src/client/lease.js";
import { DEFAULT_SETTINGS, type Settings } from "../src/member/settings.js";
import { DivergenceChecker } from "./check/divergence.js";
import { EarlyExpiryChecker, LateExpiryChecker } from "./check/leases.js";
import { Ledger } from "./check/ledger.js";
import { HaltChecker, ReadChecker, StateChecker } from "./check/members.js";
import { MembershipChecker } from "./check/membership.js";
import { RaftChecker } from "./check/raft.js";
import { TenureChecker } from "./check/tenures.js";
import { ClientHost, type ClientOptions } from "./client-host.js";
import type { SimulatedConnection } from "./connection.js";
import { Failure } from "./failure.js";
import { Machine, type Release } from "./machine.js";
import { type Host, Network } from "./network.js";
import type { Observer } from "./observer.js";
import { PeerLinks } from "./peer-links.js";
import { Dice } from "./random.js";
import { SimulatedClock, VirtualTime } from "./time.js";
import { Timeline } from "./timeline.js";

/** Machines, clients and the network between them, on one virtual time, with the safety checkers watching. */
export class World {
  readonly time = new VirtualTime();
  readonly timeline = new Timeline(this.time);
  readonly dice: Dice;
  readonly network: Network;
  readonly peerLinks = new PeerLinks(this);
  readonly machines: Machine[] = [];
  readonly clients: ClientHost[] = [];
  /** The clients' open connections. */
  readonly connections = new Set<SimulatedConnection>();
  /** How many responses a stream may have on their way before its member must hold back. */
  streamWindowMessages = 64;
  /** What a new machine comes with. */
  release: Release = { version: VERSION, featureLevel: FEATURE_LEVEL };

  readonly ledger = new Ledger();
  readonly leases = new EarlyExpiryChecker(this);
  readonly tenures = new TenureChecker(this);
  readonly membership = new MembershipChecker(this);
  readonly halts = new HaltChecker(this);
  readonly divergence = new DivergenceChecker(this);
  /** Add a checker here. */
  readonly observers: Observer[] = [
    new RaftChecker(this),
    this.divergence,
    new StateChecker(this),
    new ReadChecker(this),
    this.leases,
    new LateExpiryChecker(this),
    this.membership,
    this.halts,
  ];
  #failure: Failure | undefined;
  #clockRates = { slowest: Number.POSITIVE_INFINITY, fastest: 0 };

  constructor(readonly seed: number) {
    this.dice = new Dice(seed);
    this.network = new Network(this.dice.fork());
  }

  // Hosts

  /** Adds a machine, named a, b, c and so on, and does not start it. */
  addMachine(settings: Partial<Settings> = {}): Machine {
    const name = (10 + this.machines.length).toString(36);
    const machine = new Machine(this, name, { ...DEFAULT_SETTINGS, ...settings });
    this.machines.push(machine);
    return machine;
  }

  /** Adds machines that will form one cluster once they are started. */
  addFounders(count: number, settings: Partial<Settings> = {}): Machine[] {
    const founders = Array.from({ length: count }, () => this.addMachine(settings));
    const initialCluster = founders.map(({ name, peerUrl }) => ({ name, peerUrls: [peerUrl] }));
    for (const machine of founders) machine.initialCluster = initialCluster;
    return founders;
  }

  /** Adds a client's process, and does not connect it. */
  addClient(name: string, options: ClientOptions = {}): ClientHost {
    const host = new ClientHost(this, name, options);
    this.clients.push(host);
    return host;
  }

  machine(name: string): Machine {
    return present(
      this.machines.find((machine) => machine.name === name),
      `there is a machine ${name}`,
    );
  }

  /** The member that claims the latest term, if any claims to lead. */
  get currentLeader(): Machine | undefined {
    return this.machines
      .filter(({ run }) => run?.member.raft.leadership)
      .sort((a, b) => b.member.term - a.member.term)[0];
  }

  // Clocks

  newClock(rate: number): SimulatedClock {
    const { slowest, fastest } = this.#clockRates;
    this.#clockRates = { slowest: Math.min(slowest, rate), fastest: Math.max(fastest, rate) };
    return new SimulatedClock(this.time, rate);
  }

  get slowestClockRate(): number {
    return this.#clockRates.slowest;
  }

  get fastestClockRate(): number {
    return this.#clockRates.fastest;
  }

  get clocksWithinMargin(): boolean {
    return this.#clockRates.slowest >= this.#clockRates.fastest * (1 - CLOCK_RATE_MARGIN);
  }

  // The network. Each cut returns the way to mend it alone.

  cutOneWay(from: Host | readonly Host[], to: Host | readonly Host[]): () => void {
    return this.#cut([from].flat(), [to].flat(), false);
  }

  cut(one: Host | readonly Host[], other: Host | readonly Host[]): () => void {
    return this.#cut([one].flat(), [other].flat(), true);
  }

  /** Cuts these hosts off from every other that there is now, but not from each other. */
  isolate(...hosts: Host[]): () => void {
    const clients = this.clients.filter(({ alive }) => alive);
    return this.cut(
      hosts,
      [...this.machines, ...clients].filter((host) => !hosts.includes(host)),
    );
  }

  heal(): void {
    this.timeline.note("network", "heals");
    this.network.heal();
  }

  // Findings

  /** Most checkers know one log for each world, and a loss of data begins another. Tokens must rise all the same. */
  expectLoss(): void {
    this.observers.splice(0, this.observers.length, this.halts);
    this.tenures.dataLost = true;
  }

  get failure(): Failure | undefined {
    return this.#failure;
  }

  /** Keeps the first finding and stops time. It does not throw, as production code would catch that. */
  fail(checker: string, finding: string): void {
    if (this.#failure) return;
    const failure = new Failure(checker, finding, {
      seed: this.seed,
      atMs: this.time.nowMs,
      timeline: this.timeline,
    });
    this.#failure = failure;
    this.time.after(0, () => {
      throw failure;
    });
  }

  /** Takes what a history checker returned. */
  report(checker: string, finding: string | undefined): void {
    if (finding !== undefined) this.fail(checker, finding);
  }

  /** Plays a script and then the last checks. Rejects with a `Failure`. One world at a time may play. */
  async play<T>(script: () => Promise<T>): Promise<T> {
    const unhandled = (error: unknown): void => this.fail("no unhandled rejection", stackOf(error));
    process.on("unhandledRejection", unhandled);
    let result: { value: T } | undefined;
    try {
      result = { value: await script() };
      for (const observer of this.observers) observer.finished?.();
    } catch (error) {
      this.fail("no exception", stackOf(error));
    }
    // Node reports rejections only between turns of its own loop.
    await new Promise(setImmediate);
    process.off("unhandledRejection", unhandled);
    if (this.#failure || !result) throw this.#failure;
    return result.value;
  }

  #cut(one: readonly Host[], other: readonly Host[], bothWays: boolean): () => void {
    if (one.length === 0 || other.length === 0) return () => {};
    const [left, right] = [one, other].map((hosts) => hosts.map(({ name }) => name).join(","));
    const way = `${left} ${bothWays ? "<->" : "->"} ${right}`;
    this.timeline.note("network", `cuts ${way}`);
    const mends = one.flatMap((a) =>
      other.flatMap((b) =>
        bothWays ? [this.network.cut(a, b), this.network.cut(b, a)] : this.network.cut(a, b),
      ),
    );
    return () => {
      if (mends.length > 0) this.timeline.note("network", `mends ${way}`);
      for (const mend of mends.splice(0)) mend();
    };
  }
}

function stackOf(error: unknown): string {
  return (error instanceof Error && error.stack) || String(error);
}
