import { fromBinary } from "@bufbuild/protobuf";
import { mark } from "../../src/base/coverage.js";
import { hex } from "../../src/base/hex.js";
import { decodeFrame } from "../../src/member/peers/codec.js";
import { CommandSchema } from "../../src/protocol/generated/command_pb.js";
import type { State } from "../../src/state/state.js";
import type { SimulatedDisk } from "../disk.js";
import type { Machine, Run } from "../machine.js";
import { type Observer, wrap } from "../observer.js";
import type { World } from "../world.js";
import { digestOf } from "./ledger.js";
import { votersOf } from "./membership.js";
import { probe, screen } from "./screen.js";

const CHECKER = "no silent divergence";
const STATELESS: readonly unknown[] = ["scrub", "jumpRevision"];
const RECHECK_TICKS = 20;
/** A wrong value can vanish as it is overwritten and compacted. Watches may still read it for two seconds. */
const CLEAN_AFTER_RECHECKS = 4;

/**
 * Promise 4. A member is quarantined only if its state was wrong, serves and decides nothing while it is,
 * comes back only with the right state, passes no check that covers its fault, and is not left wrong unnoticed.
 * One that knows of a dispute serves and decides nothing either, and rebuilding never makes a right state wrong.
 *
 * It also knows which states are wrong, which is the one excuse that the other checkers take.
 */
export class DivergenceChecker implements Observer {
  /** Every voter has had a copy of the wrong state, so no comparison can tell and no repair is promised. */
  hopeless = false;
  /** To be set by an operator who chooses a side. */
  operatorChose = false;
  /** The configuration's version, if a scrub had raised the alarm by the time that hope was lost. */
  #alarmedAtVersion: bigint | undefined;
  /** The directories that have had a wrong state since their last repair. */
  readonly #suspects = new Set<SimulatedDisk>();
  /** Those that were ever suspects, or were sent a snapshot by one. */
  readonly #exposed = new Set<SimulatedDisk>();
  readonly #wrong = new WeakMap<State, { ticks: number; cleanCount: number }>();
  /** For each check, where a state was seen to be wrong in a way that the check must find. */
  readonly #mustFail = new WeakMap<State, { digest?: number; readonly scrubs: Set<number> }>();
  readonly #seen = new WeakSet<State>();
  /** With the state that it had then. */
  readonly #quarantined = new WeakMap<Run, State>();
  readonly #doubted = new WeakMap<Run, State>();
  #leaderTicks = 0;
  readonly #policed = new WeakSet<object>();

  constructor(private readonly world: World) {}

  /** To be called by whoever has made a state wrong. */
  corrupted(run: Run, how: string): void {
    this.world.timeline.note(run.machine.name, how);
    if (this.#exposed.size === 0) this.world.peerLinks.filters.add((...sent) => this.#sees(...sent));
    this.#taint(run);
  }

  /** The entry has just been applied wrongly, which may have made no difference. */
  misapplied(run: Run, index: number): void {
    const marks = this.#mustFail.get(run.member.state);
    if (marks && this.#wrongAhead(run, "digest", index)) marks.digest ??= index;
  }

  /** Whether its state may be wrong now, through no fault of the product's. */
  wrong(run: Run): boolean {
    const { state } = run.member;
    if (!this.#exposed.has(run.disk) && !this.hopeless) return false;
    if (!this.#seen.has(state) && this.#differs(run)) {
      mark("divergence: a wrong state was loaded");
      this.#taint(run);
    }
    this.#seen.add(state);
    return this.#wrong.has(state);
  }

  /** The machines that may hold a wrong state, in memory or on disk. */
  get suspects(): Machine[] {
    return this.world.machines.filter(({ disk }) => this.#suspects.has(disk));
  }

  /** What is still to be found or repaired, if anything. */
  get unrepaired(): string | undefined {
    for (const { name, disk, run } of this.world.machines) {
      if (!this.#exposed.has(disk)) continue;
      if (run === undefined) return `${name} has not started`;
      if (quarantined(run)) return `${name} is still quarantined`;
      if (this.wrong(run)) return `${name}'s state is still wrong`;
    }
    const alarmed = this.world.machines.find(({ run }) => run && disputed(run));
    return alarmed && `${alarmed.name} still knows no majority`;
  }

  started(run: Run): void {
    if (quarantined(run)) {
      this.#quarantined.set(run, run.member.state);
      if (!this.#exposed.has(run.disk)) this.#fail(run, "starts in quarantine, and was never wrong");
      // Even if it died just after its repair, the others cannot count on it yet.
      this.#suspects.add(run.disk);
      probe(run);
    }
    this.wrong(run);
    screen(run, {
      wrong: () => this.wrong(run),
      barred: () => this.#barred(run),
      served: (path) => this.#fail(run, `answered ${path} ${this.#barred(run)}`),
    });
    run.member.onWithdrawn(() => this.#withdrew(run));
  }

  turned(run: Run): void {
    const { member, disk } = run;
    this.#followRebuild(run);
    const before = this.#quarantined.get(run);
    if (before === undefined || quarantined(run)) return;
    this.#quarantined.delete(run);
    if (this.#differs(run)) {
      if (!this.hopeless) this.#fail(run, "left its quarantine with a wrong state");
      return;
    }
    this.#wrong.delete(member.state);
    if (member.state !== before) this.#suspects.delete(disk);
  }

  ticked(run: Run): void {
    const { state, raft } = run.member;
    if (raft.leadership && this.#barred(run)) this.#police(run, raft.leadership);
    if (this.#exposed.size > 0 && inDispute(run)) probe(run);
    if (this.#suspects.size > 0) this.#weighHope();
    else if (this.#exposed.size === 0 && raft.leadership && ++this.#leaderTicks % 5 === 0 && disputed(run))
      this.#fail(run, "raised a false alarm");
    const wrong = this.wrong(run) ? this.#wrong.get(state) : undefined;
    if (wrong) this.#mustNotPass(run);
    if (wrong === undefined || ++wrong.ticks % RECHECK_TICKS !== 0) return;
    wrong.cleanCount = this.#differs(run) ? 0 : wrong.cleanCount + 1;
    if (wrong.cleanCount < CLEAN_AFTER_RECHECKS) return;
    mark("divergence: vanished by itself");
    this.#wrong.delete(state);
  }

  finished(): void {
    const runs = this.world.machines.flatMap(({ run }) => run ?? []);
    const owed = this.#alarmedAtVersion !== undefined && !this.operatorChose;
    if (owed && this.#alarmedAtVersion === this.world.membership.configuration?.version) {
      const wrong = runs.find((run) => this.#differs(run));
      if (wrong && !runs.some((run) => disputed(run) || quarantined(run)))
        this.#fail(wrong, "has a wrong state, and the alarm has ended by itself");
    }
    for (const { run } of this.world.machines) {
      if (run === undefined || this.hopeless || !this.wrong(run) || quarantined(run) || disputed(run))
        continue;
      if (this.#differs(run)) this.#fail(run, "has a wrong state, and nobody has noticed");
    }
  }

  #barred(run: Run): string | undefined {
    if (quarantined(run)) return "from its quarantine";
    return this.#exposed.size > 0 && inDispute(run) ? "during a dispute" : undefined;
  }

  /** A state that a member in doubt has taken without a leader's snapshot comes from its own files. */
  #followRebuild(run: Run): void {
    const { member, disk } = run;
    const before = this.#doubted.get(run);
    if (member.inDoubt) this.#doubted.set(run, member.state);
    else this.#doubted.delete(run);
    if (before === undefined || before === member.state || member.status().integrity.copy) return;
    if (!this.#exposed.has(disk) && !this.hopeless) this.#fail(run, "replaced a state that was never wrong");
    if (this.wrong(run)) return;
    mark("divergence: put right from its own files");
    this.#suspects.delete(disk);
  }

  #withdrew(run: Run): void {
    if (!quarantined(run)) return;
    this.#quarantined.set(run, run.member.state);
    probe(run);
    this.wrong(run);
    this.#weighHope();
    if (!this.#suspects.has(run.disk) && !this.hopeless)
      this.#fail(run, "was quarantined, and was not wrong");
  }

  #taint(run: Run): void {
    const { state } = run.member;
    this.#seen.add(state);
    this.#wrong.set(state, { ticks: 0, cleanCount: 0 });
    this.#followScrubs(run, state);
    this.#suspects.add(run.disk);
    this.#exposed.add(run.disk);
    // A watch may pass over an event in silence, so the streams from before must end too.
    this.world.time.after(0, () => {
      for (const connection of run.connections) connection.reset();
    });
    this.#weighHope();
  }

  #followScrubs(run: Run, state: State): void {
    if (this.#mustFail.has(state)) return;
    const scrubs = new Set<number>();
    this.#mustFail.set(state, { scrubs });
    wrap(state, "apply", (proceed, index, operation) => {
      const result = proceed();
      if (operation.case === "scrub" && this.#wrongAhead(run, "scrub", index)) scrubs.add(index);
      return result;
    });
  }

  /** After a repair, entries are applied again that a check has already spoken of. */
  #wrongAhead(run: Run, check: "digest" | "scrub", index: number): boolean {
    return index > (run.member.status().integrity[check]?.index ?? 0) && this.#differs(run, index);
  }

  #mustNotPass(run: Run): void {
    const marks = this.#mustFail.get(run.member.state);
    if (marks === undefined || this.hopeless) return;
    const { digest, scrub } = run.member.status().integrity;
    if (scrub?.result === "agreed" && marks.scrubs.has(scrub.index))
      this.#fail(run, `passed the scrub at index ${scrub.index} with a wrong state`);
    if (digest?.result === "agreed" && digest.index >= (marks.digest ?? Number.POSITIVE_INFINITY))
      this.#fail(
        run,
        `passed for agreeing at index ${digest.index}, having misapplied entry ${marks.digest}`,
      );
  }

  /** What a leader writes of its own accord comes from its state, but for a scrub and a jump. */
  #police(run: Run, leader: NonNullable<Run["member"]["raft"]["leadership"]>): void {
    if (this.#policed.has(leader)) return;
    this.#policed.add(leader);
    wrap(leader, "propose", (proceed, data) => {
      const { origin, operation } = fromBinary(CommandSchema, data);
      const barred = origin === 0n && !STATELESS.includes(operation.case) && this.#barred(run);
      if (barred) this.#fail(run, `decided on ${operation.case} ${barred}`);
      return proceed();
    });
  }

  #sees(from: Machine, to: Machine, frame: Uint8Array): boolean {
    if (!this.#exposed.has(from.disk) || decodeFrame(frame).body.case !== "snapshotChunk") return true;
    if (from.run && quarantined(from.run)) this.#fail(from.run, "sent a snapshot from its quarantine");
    this.#exposed.add(to.disk);
    return true;
  }

  #weighHope(): void {
    const ids = this.suspects.map(({ lastRun }) => lastRun?.member.id);
    const hopeless = this.world.machines.some(({ run }) => {
      const voters = run ? votersOf(run.member.raft.log.configurations.latest) : [];
      return voters.length > 0 && voters.every((id) => ids.includes(id));
    });
    if (!hopeless || this.hopeless) return;
    this.hopeless = true;
    const results = this.world.machines.flatMap(
      ({ run }) => run?.member.status().integrity.scrub?.result ?? [],
    );
    if (results.length > 1 && results.every((result) => result === "no-majority"))
      this.#alarmedAtVersion = this.world.membership.configuration?.version;
    mark("divergence: reached every voter");
    this.world.timeline.note("checker", "has seen the wrong state reach every voter");
  }

  #differs({ member }: Run, index = member.raft.log.appliedIndex): boolean {
    return digestOf(member.state.snapshot()) !== this.world.ledger.digestAt(index);
  }

  #fail({ machine }: Run, finding: string): void {
    this.world.fail(CHECKER, `${machine.name} ${finding}`);
  }
}

export function quarantined({ member }: Run): boolean {
  // The first is only a short cut.
  return member.raft.standsAside && member.status().integrity.quarantined;
}

/** By its own alarm, whatever it has made of that. */
function inDispute({ member }: Run): boolean {
  const { alarms } = member.status().integrity;
  return alarms.some((alarm) => alarm.kind === "no-majority" && alarm.member === hex(member.id));
}

export function disputed({ member }: Run): boolean {
  return member.status().integrity.alarms.some(({ kind }) => kind === "no-majority");
}
