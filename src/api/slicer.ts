import { mark } from "../base/coverage.js";
import type { Member } from "../member/member.js";
import { Unavailable } from "../member/unavailable.js";
import type { Steps } from "../state/steps.js";

/**
 * Keeps large reads from holding up the event loop. A read that is not done in one slice starts again on a frozen
 * view. Those run one at a time, so one view and one unfinished response are held. A read that waits holds neither,
 * and a later state is as linearizable as the one that it would have seen.
 */
export class Slicer {
  #last: Promise<unknown> = Promise.resolve();

  constructor(private readonly member: Member) {}

  /** Takes one slice of the steps. Undefined if more is left. */
  slice<Result extends object>(steps: Steps<Result>): Result | undefined {
    for (let cost = 0; cost < this.member.settings.readSliceCost; ) {
      const step = steps.next();
      if (step.done) return step.value;
      cost += step.value;
    }
    return undefined;
  }

  /** When its turn has come, `begin` freezes what the steps will read. Undefined if it is no longer `wanted`. */
  run<Result extends object>(begin: () => Steps<Result>, wanted: () => boolean): Promise<Result | undefined> {
    const result = this.#last.then(() => this.#run(begin, wanted));
    const forget = (): void => {};
    this.#last = result.then(forget, forget);
    return result;
  }

  async #run<Result extends object>(
    begin: () => Steps<Result>,
    wanted: () => boolean,
  ): Promise<Result | undefined> {
    mark("api: read in slices");
    for (let steps: Steps<Result> | undefined; wanted(); ) {
      await new Promise<void>((resolve) => this.member.clock.soon(resolve));
      // Asked in every turn, so that no view of a wrong state outlasts its repair.
      if (this.member.withdrawn) throw new Unavailable("withdrawn");
      steps ??= begin();
      const result = this.slice(steps);
      if (result) return result;
    }
    return undefined;
  }
}
