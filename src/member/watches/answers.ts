import { mark } from "../../base/coverage.js";
import { Rotation } from "../../base/rotation.js";
import type { WatchResponse } from "../../protocol/generated/etcd_pb.js";
import { CREATE_AGAIN } from "../../protocol/watch.js";
import { refusal } from "./responses.js";

/** With so many unread, a stream takes no new watch. Cancelling the watches that it has adds one each. */
export const UNREAD_ANSWERS_MAX = 10_000;

const OVERFLOW = `tenure: ${UNREAD_ANSWERS_MAX} ${CREATE_AGAIN}`;

/** What a stream owes for creates and cancels. Clients match answers to creates by their order. */
export class Answers {
  readonly #queue = new Rotation<WatchResponse>();
  /** These come after the queue. They are all alike, so any number of them takes no memory. */
  #refusals = 0;

  get pending(): boolean {
    return this.#queue.size > 0 || this.#refusals > 0;
  }

  /** False if there is no room for a create's answer, in which case a refusal is now owed for it. */
  admitCreate(): boolean {
    if (this.#refusals === 0 && this.#queue.size < UNREAD_ANSWERS_MAX) return true;
    mark("watch: refused a create because answers were unread");
    this.#refusals++;
    return false;
  }

  add(answer: WatchResponse): void {
    this.#queue.add(answer);
  }

  take(revision: number): WatchResponse | undefined {
    const answer = this.#queue.take();
    if (answer || this.#refusals === 0) return answer;
    this.#refusals--;
    return refusal(revision, OVERFLOW);
  }
}
