import { appendFileSync } from "node:fs";
import type { Server } from "node:net";
import { join } from "node:path";
import { type Address, reserveAddress, ServerProcess } from "../harness/servers.js";
import { openTarget } from "../src/client/engines/etcd/target.js";
import { GrpcError } from "../src/net/grpc.js";
import { ANSWER_MAX_MS, type MemberClient } from "../src/tools/doctor/etcd/member-client.js";
import { withSession } from "../src/tools/doctor/etcd/session.js";
import type { Journal } from "./journal.js";
import type { Network } from "./network.js";
import type { Options } from "./options.js";
import { DEFECTS, nodeFlagsFor } from "./planted/defects.js";
import { machineMs, retry } from "./time.js";

/** `--join` gives up after this long, which a starved machine can cause. */
const JOIN_MAX_MS = 60_000;
const LINE_MAX_MS = 2 ** 31 - 1;
/** With these, and the ballast, memory and disk reach their plateau within minutes. */
const FLAGS = {
  tenure: ["--auto-compaction-retention", "1m", "--scrub-interval", "10s"],
  etcd: ["--auto-compaction-retention=1m", "--snapshot-count=5000", "--max-wals=2", "--max-snapshots=2"],
};
const DIVERGENCE_LOGGED = /^.*"(?:quarantined: |the voters' states differ).*$/m;

/** A name and its ports. Members that replace each other take the same seat, so clients need no new URLs. */
export interface Seat {
  readonly own: Address;
  readonly relayed: Address;
}

export interface Surroundings {
  readonly options: Options;
  readonly network: Network;
  readonly journal: Journal;
  /** The directory for logs. */
  readonly logs: string;
}

export async function reserveSeat(name: string): Promise<Seat> {
  return { own: await reserveAddress(name), relayed: await reserveAddress(name) };
}

/** One data directory, and the processes that run on it in turn. */
export class Member {
  readonly name: string;
  readonly server: ServerProcess;
  /** As the cluster knows it. */
  id = 0n;
  running = false;
  /** A fault has it, so no other may kill or freeze it. */
  busy = false;
  /** Its removal has been asked for, so its exit is no news. */
  leaving = false;
  /** It has yet to be promoted. */
  joining = false;
  #signalled = false;
  #startedAtMs = 0;
  #line: Promise<Line> | undefined;

  constructor(
    private readonly surroundings: Surroundings,
    readonly seat: Seat,
    flags: readonly string[],
  ) {
    const { program, planted } = surroundings.options;
    this.name = seat.own.name;
    this.server = new ServerProcess(program, { ...seat.own, advertisedPeerUrl: seat.relayed.peerUrl }, [
      ...FLAGS[program],
      ...flags,
      ...planted.flatMap((bug) => DEFECTS[bug]?.flags ?? []),
    ]);
    this.server.command.splice(1, 0, ...nodeFlagsFor(planted, this.name));
  }

  async start(): Promise<void> {
    const { network } = this.surroundings;
    const { own, relayed } = this.seat;
    const relays = [
      await network.relay(this.name, relayed.url, own.url),
      await network.relay(this.name, relayed.peerUrl, own.peerUrl),
    ];
    this.server.spawn();
    this.running = true;
    this.#signalled = false;
    this.#startedAtMs = machineMs();
    network.pids.set(this.name, this.server.child.pid ?? 0);
    void this.server.exited.then((status) => this.#exited(status, relays));
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    this.#signalled = true;
    void this.server.kill(signal);
    await retry(`${this.name} to exit`, this.surroundings.options.patienceMs, () => !this.running);
  }

  /** As an operator does: on its own port, which no partition touches. */
  async ask<T>(question: (client: MemberClient) => Promise<T>): Promise<T> {
    this.#line ??= openLine(this.seat.own.url);
    const line = this.#line;
    try {
      return await question((await line).client);
    } catch (error) {
      if (this.#line === line && !(error instanceof GrpcError)) this.#hangUp();
      throw error;
    }
  }

  /** Moves the whole lines that it has printed from memory to its log file. */
  drain(): void {
    const { output } = this.server;
    const lines = output.slice(0, output.lastIndexOf("\n") + 1);
    if (lines === "") return;
    this.server.output = output.slice(lines.length);
    appendFileSync(join(this.surroundings.logs, `${this.name}.log`), lines);
    // A repair can be over before anyone asks for a status.
    const [divergence] = DIVERGENCE_LOGGED.exec(lines) ?? [];
    if (divergence) this.surroundings.journal.report("no quarantine", `${this.name} logged ${divergence}`);
  }

  /** Calls that are under way may still be answered. */
  #hangUp(): void {
    void this.#line?.then(({ close }) => setTimeout(close, ANSWER_MAX_MS));
    this.#line = undefined;
  }

  #exited([code, signal]: unknown[], relays: readonly Server[]): void {
    const { network, journal } = this.surroundings;
    this.running = false;
    this.#hangUp();
    network.pids.delete(this.name);
    for (const relay of relays) relay.close();
    const lastWords = this.server.output.trim().split("\n").slice(-5).join("\n").slice(-1000);
    this.drain();
    if (this.leaving || (this.#signalled && !code)) return;
    const text = `${this.name} exited by itself, with ${signal ?? `code ${code}`}\n${lastWords}`.trim();
    if (this.joining && machineMs() - this.#startedAtMs >= JOIN_MAX_MS) journal.doubt("no halt", text);
    else journal.report("no halt", text);
  }
}

interface Line {
  readonly client: MemberClient;
  close(): void;
}

/** A connection to one member, which never fails over. */
async function openLine(url: string): Promise<Line> {
  const target = await openTarget([url]);
  return new Promise((resolve) => {
    void withSession(
      target,
      LINE_MAX_MS,
      (session) => new Promise<void>((close) => resolve({ client: session.open(url), close })),
    );
  });
}
