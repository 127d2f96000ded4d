import { codeOf } from "../../src/base/errors.js";
import type { State } from "../../src/state/state.js";
import type { Machine, Run } from "../machine.js";
import { type Observer, wrap } from "../observer.js";
import type { World } from "../world.js";
import { digestOf } from "./ledger.js";

/** A state that was loaded is compared at once, and any other after this many entries. */
const COMPARE_EVERY_ENTRIES = 500;

/** At any applied index, each member's state encodes to the same bytes as the ledger's. */
export class StateChecker implements Observer {
  readonly #compared = new WeakMap<State, number>();

  constructor(private readonly world: World) {}

  turned(run: Run): void {
    const { state, raft } = run.member;
    const index = this.#compared.get(state);
    if (index === undefined || raft.log.appliedIndex >= index + COMPARE_EVERY_ENTRIES) this.#compare(run);
  }

  finished(): void {
    for (const { run } of this.world.machines) if (run) this.#compare(run);
  }

  #compare(run: Run): void {
    const { machine, member } = run;
    const index = member.raft.log.appliedIndex;
    this.#compared.set(member.state, index);
    if (this.world.divergence.wrong(run)) return;
    if (digestOf(member.state.snapshot()) === this.world.ledger.digestAt(index)) return;
    this.world.fail(
      "identical states",
      `${machine.name}'s state at index ${index} is not what the log gives`,
    );
  }
}

/** A confirmed read sees all that was committed before it was asked for, whoever has heard of it. */
export class ReadChecker implements Observer {
  constructor(private readonly world: World) {}

  started({ machine, member }: Run): void {
    wrap(member, "confirmRead", async (proceed) => {
      const { lastIndex } = this.world.ledger;
      await proceed();
      const { appliedIndex } = member.raft.log;
      if (appliedIndex >= lastIndex) return;
      this.world.fail(
        "fresh reads",
        `${machine.name} read at index ${appliedIndex}, asked after ${lastIndex} was committed`,
      );
    });
  }
}

/** Only a disk that fails or fills may halt a member. */
export class HaltChecker implements Observer {
  /** A script that provokes another kind of halt says so here. */
  expected: (machine: Machine, error: unknown) => boolean = () => false;

  constructor(private readonly world: World) {}

  halted(machine: Machine, error: unknown): void {
    if (wasInjected(error) || this.expected(machine, error)) return;
    this.world.fail("no halt", `${machine.name} halted: ${error instanceof Error ? error.stack : error}`);
  }
}

/** The simulated disk gives these two codes only when it is told to. */
function wasInjected(error: unknown): boolean {
  const code = codeOf(error);
  return code === "EIO" || code === "ENOSPC" || (error instanceof Error && wasInjected(error.cause));
}
