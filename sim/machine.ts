import type { Authenticator } from "../src/api/auth/authenticator.js";
import { etcdService } from "../src/api/etcd/index.js";
import type { Service } from "../src/api/service.js";
import { present } from "../src/base/assert.js";
import { messageOf } from "../src/base/errors.js";
import { Member } from "../src/member/member.js";
import type { EntryMode } from "../src/member/peers/formation.js";
import type { Founder } from "../src/member/peers/founders.js";
import type { Settings } from "../src/member/settings.js";
import { keepJoining } from "./admin.js";
import { simulatedAuthenticator } from "./authenticator.js";
import type { SimulatedConnection } from "./connection.js";
import { SimulatedDisk } from "./disk.js";
import { observe } from "./observer.js";
import type { Dice } from "./random.js";
import type { SimulatedClock } from "./time.js";
import type { World } from "./world.js";

/** One process on a machine, from when its member has opened until it ends. */
export interface Run {
  readonly machine: Machine;
  readonly clock: SimulatedClock;
  readonly disk: SimulatedDisk;
  readonly settings: Settings;
  readonly member: Member;
  readonly authenticator: Authenticator;
  readonly service: Service;
  readonly connections: Set<SimulatedConnection>;
}

export interface Release {
  readonly version: string;
  readonly featureLevel: number;
}

export function releaseAt(featureLevel: number): Release {
  return { version: `${featureLevel}.0.0`, featureLevel };
}

/** A server: a disk that lasts, and at most one process that runs the production member on it. */
export class Machine {
  readonly clientUrl: string;
  /** Its flags and hardware, which take effect at the next start. */
  memberName: string;
  peerUrl: string;
  entry: EntryMode = "found";
  nonVoter = false;
  /** Unless a script says so, founding alone takes no `init`, as on loopback. */
  reachable = false;
  release: Release;
  disk: SimulatedDisk;
  initialCluster: readonly Founder[] = [];
  settings: Settings;
  clockRate = 1;
  /** Present while a member serves here. */
  run: Run | undefined;
  /** The latest run, even if it has ended. */
  lastRun: Run | undefined;
  /** Whether it has ever lost its data directory. */
  wiped = false;
  /** Why the last process ended by itself, if it did. */
  haltedBy: unknown;
  readonly #world: World;
  readonly #dice: Dice;
  #clock: SimulatedClock | undefined;

  constructor(
    world: World,
    readonly name: string,
    settings: Settings,
  ) {
    this.#world = world;
    this.#dice = world.dice.fork();
    this.memberName = name;
    this.peerUrl = `http://${name}:2380`;
    this.clientUrl = `http://${name}:2379`;
    this.settings = settings;
    this.release = world.release;
    this.disk = new SimulatedDisk(this.#dice.fork(), `/${name}`);
  }

  /** The clock of the process, which may still be opening its directory. Undefined while there is none. */
  get clock(): SimulatedClock | undefined {
    return this.#clock;
  }

  /** Of the present data directory, once a member has opened it. */
  get incarnation(): bigint | undefined {
    return this.lastRun?.disk === this.disk ? this.lastRun.member.description.incarnation : undefined;
  }

  /** Whether the present data directory was last seen to belong to a cluster. */
  get formed(): boolean {
    return this.lastRun?.disk === this.disk && this.lastRun.member.formed;
  }

  /** Throws unless one is running. */
  get member(): Member {
    return present(this.run, `a member runs on ${this.name}`).member;
  }

  /** Starts a process, unless there is one. Time must pass before its member has opened. */
  start(): void {
    if (this.#clock) return;
    const { time, timeline, network, peerLinks } = this.#world;
    const { name, memberName, entry, reachable, nonVoter, release, settings, disk } = this;
    const others = this.initialCluster.filter((founder) => founder.name !== name);
    const initialCluster = [{ name: memberName, peerUrls: [this.peerUrl] }, ...others];
    const clock = this.#world.newClock(this.clockRate);
    const alive = (): boolean => this.#clock === clock;
    this.#clock = clock;
    this.haltedBy = undefined;
    network.setPower(this, true);
    timeline.note(name, "starts");
    void Member.open({
      ...{ name: memberName, initialCluster, entry, reachable, nonVoter, release, settings },
      ...{ clock, disk: disk.mount(clock), random: this.#dice.fork().random },
      network: peerLinks.networkFor(this, alive),
      logger: timeline.logger(name),
    })
      .then(
        (member) => (alive() ? this.#serve(clock, disk, member) : undefined),
        (error: unknown) => error,
      )
      .then((error) => time.after(0, () => clock.deliver(() => this.#ended(error))));
  }

  /** As kill -9. Peers and clients see their connections close. */
  crash(): void {
    if (this.#clock) this.#exit("is killed");
  }

  /** The machine goes silent, and its disk loses or tears what was not synced. */
  powerLoss(): void {
    this.#world.network.setPower(this, false);
    this.#exit("loses power");
    this.disk.powerLoss();
  }

  /** As SIGTERM: hands over, stops and exits. Time must pass before it has. */
  stop(): void {
    const { run } = this;
    if (run === undefined) {
      this.crash();
      return;
    }
    this.#world.timeline.note(this.name, "is asked to stop");
    run.clock.deliver(() => void run.member.retire().then(() => run.member.stop()));
  }

  restart(): void {
    this.crash();
    this.start();
  }

  /** Kills the process and replaces the disk with an empty one. */
  wipe(): void {
    this.crash();
    this.#world.timeline.note(this.name, "is wiped");
    this.disk = new SimulatedDisk(this.#dice.fork(), `/${this.name}`);
    this.wiped = true;
  }

  /** Gives it another name and peer address. Its process, whose address is gone, is killed. */
  move(name: string): void {
    this.crash();
    this.#world.timeline.note(this.name, `becomes ${name}`);
    this.memberName = name;
    this.peerUrl = `http://${name}:2380`;
  }

  /** Installs another release, later or earlier, for the next start. */
  upgrade(featureLevel: number): void {
    this.#world.timeline.note(this.name, `gets release ${featureLevel}.0.0`);
    this.release = releaseAt(featureLevel);
  }

  /** As SIGSTOP. */
  pause(): void {
    this.#world.timeline.note(this.name, "is paused");
    this.#clock?.pause();
  }

  resume(): void {
    if (this.#clock === undefined || this.#clock.running) return;
    this.#world.timeline.note(this.name, "resumes");
    this.#clock.resume();
  }

  /** Resolves as `member.ended` does. */
  #serve(clock: SimulatedClock, disk: SimulatedDisk, member: Member): Promise<unknown> {
    const authenticator = simulatedAuthenticator(
      member,
      clock,
      this.#dice.random,
      this.#world.timeline.logger(this.name),
    );
    const run: Run = {
      machine: this,
      clock,
      disk,
      settings: this.settings,
      member,
      authenticator,
      service: etcdService(member, authenticator),
      connections: new Set(),
    };
    observe(run, this.#world.observers);
    this.run = this.lastRun = run;
    void member.advertise([this.clientUrl]);
    if (this.entry === "wait") keepJoining(this.#world, run);
    return member.ended;
  }

  #ended(error: unknown): void {
    this.haltedBy = error;
    this.#exit(error === undefined ? "has stopped" : `halts: ${messageOf(error)}`);
    if (error !== undefined) for (const observer of this.#world.observers) observer.halted?.(this, error);
  }

  #exit(how: string): void {
    const { run } = this;
    this.#world.timeline.note(this.name, how);
    this.#clock?.kill();
    this.#clock = this.run = undefined;
    this.disk.crash();
    if (run === undefined) return;
    for (const connection of run.connections) connection.reset();
    this.#world.peerLinks.closed(run);
  }
}
