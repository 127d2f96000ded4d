import { countRefusal } from "../../base/refusals.js";
import type { Settings } from "../../member/settings.js";
import type { WatchLimits } from "../../member/watches/stream.js";
import { cancelReasonOf, etcdError } from "../../protocol/etcd-errors.js";
import type { KeyRange } from "../../state/key-range.js";
import { responseFits } from "../response-limit.js";

/** A watch keeps its range in memory, so it counts once more for each so many bytes of that. */
const RANGE_BYTES_PER_WATCH = 1024;

/** The watches that all streams of one member may have between them. */
export class WatchBudget {
  #taken = 0;

  constructor(private readonly settings: Settings) {}

  limitsFor(asJson: boolean): WatchLimits {
    return {
      take: (range) => {
        if (this.#taken + weightOf(range) <= this.settings.watchesMax) {
          this.#taken += weightOf(range);
          return undefined;
        }
        countRefusal("watches");
        return cancelReasonOf(etcdError("tooManyWatches"));
      },
      release: (range) => {
        this.#taken -= weightOf(range);
      },
      // An event may hold its key twice: as it is, and as it was.
      refusesEvents: (count) => {
        if (responseFits(this.settings, 2 * count, 0, asJson)) return undefined;
        countRefusal("response_size");
        return cancelReasonOf(etcdError("tooManyEvents"));
      },
    };
  }
}

function weightOf({ start, end }: KeyRange): number {
  return 1 + Math.floor((start.length + end.length) / RANGE_BYTES_PER_WATCH);
}
