import { mark } from "../base/coverage.js";
import { SerialQueue } from "../base/serial-queue.js";
import { Unavailable } from "../member/unavailable.js";
import type { Steps } from "../state/steps.js";
import type { ApiMember } from "./member.js";

const SLICE_MAX_MS = 5;
/** The clock is read after so much work. */
const PART_COST = 256;

let costSoFar = 0;

/** Of all slices in this thread. Its rise across a synchronous call is what that call has read. */
export function readCostSoFar(): number {
  return costSoFar;
}

/**
 * Keeps large reads from holding up the event loop. A read that is not done in one slice starts again on a frozen
 * view. Those run one at a time, so one view and one unfinished response are held. A read that waits holds neither,
 * and a later state is as linearizable as the one that it would have seen.
 */
export class Slicer {
  readonly #queue = new SerialQueue();

  constructor(private readonly member: ApiMember) {}

  /** Takes one slice of the steps. Undefined if more is left. */
  slice<Result extends object>(
    steps: Steps<Result>,
    costMax = this.member.settings.readSliceCost,
  ): Result | undefined {
    for (let cost = 0; cost < costMax; ) {
      const step = steps.next();
      if (step.done) return step.value;
      cost += step.value;
      costSoFar += step.value;
    }
    return undefined;
  }

  /**
   * When its turn has come, `begin` freezes what the steps will read. Undefined if it is no longer `wanted`.
   * Only a read that was let in while the state was in doubt, which is an operator's, goes on in doubt.
   */
  run<Result extends object>(
    begin: () => Steps<Result>,
    wanted: () => boolean,
    inspects = false,
  ): Promise<Result | undefined> {
    return this.#queue.run(() => this.#run(begin, wanted, inspects));
  }

  async #run<Result extends object>(
    begin: () => Steps<Result>,
    wanted: () => boolean,
    inspects: boolean,
  ): Promise<Result | undefined> {
    mark("api: read in slices");
    for (let steps: Steps<Result> | undefined; wanted(); ) {
      await new Promise<void>((resolve) => this.member.clock.soon(resolve));
      // Asked in every turn, so that no view of a wrong state outlasts its repair, and none is taken after a halt.
      const { outOfService, inDoubt } = this.member;
      if (outOfService && !(inspects && inDoubt)) throw new Unavailable(outOfService);
      steps ??= begin();
      const result = this.#timedSlice(steps);
      if (result) return result;
    }
    return undefined;
  }

  /** While V8 marks its heap, it does so within the allocations of the steps, which then take far longer. */
  #timedSlice<Result extends object>(steps: Steps<Result>): Result | undefined {
    const { clock, settings } = this.member;
    const endMs = clock.monotonicMs() + SLICE_MAX_MS;
    const partCost = Math.min(PART_COST, settings.readSliceCost);
    for (let cost = 0; cost < settings.readSliceCost; cost += partCost) {
      const result = this.slice(steps, partCost);
      if (result || clock.monotonicMs() >= endMs) return result;
    }
    return undefined;
  }
}
