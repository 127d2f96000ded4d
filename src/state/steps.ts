/**
 * Work that its caller may pause. It yields what each step cost, where visiting one key costs 1. What it reads must
 * not change until it is done.
 */
export type Steps<Result> = Generator<number, Result, void>;

/** Copying so many bytes costs about as much as visiting a key. */
export const BYTES_PER_COST = 256;
/** Sorted in one step, and merged from there on. */
const RUN_LENGTH = 1024;

export function atOnce<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** For work that is too short to pause. */
export function* inOneStep<Result>(work: () => Result): Steps<Result> {
  yield 0;
  return work();
}

/** A stable sort. It may reorder the list that it is given. */
export function* sorted<T>(items: T[], order: (a: T, b: T) => number): Steps<T[]> {
  if (items.length <= RUN_LENGTH) {
    items.sort(order);
    yield items.length;
    return items;
  }
  const half = items.length >> 1;
  const left = yield* sorted(items.slice(0, half), order);
  const right = yield* sorted(items.slice(half), order);
  for (let at = 0, leftAt = 0, rightAt = 0; at < items.length; at++) {
    const [a, b] = [left[leftAt] as T, right[rightAt] as T];
    const takeLeft = rightAt === right.length || (leftAt < left.length && order(a, b) <= 0);
    items[at] = takeLeft ? a : b;
    if (takeLeft) leftAt++;
    else rightAt++;
    if (at % RUN_LENGTH === 0) yield RUN_LENGTH;
  }
  return items;
}
