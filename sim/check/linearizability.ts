// Decides whether a history of one key could have come from a single copy of it.
//
// The search walks the history in time order and keeps every possibility: the key's value, and
// which of the open operations have taken effect. An operation is made to take effect only when it
// or another returns, and one of unknown outcome only when another needs it to.

type Value = string | undefined;

export type RegisterOperation = {
  client: string;
  invokedAt: number;
  /** Undefined if the outcome is unknown: it may take effect at any later time, or never. */
  returnedAt: number | undefined;
} & (
  | { type: "read"; value: Value }
  /** Writing undefined deletes. */
  | { type: "write"; value: Value }
  | { type: "cas"; expected: Value; value: string; succeeded: boolean | undefined }
);

export interface RegisterVerdict {
  /** "unknown" means that the search gave up, and is never a pass. */
  verdict: "ok" | "illegal" | "unknown";
  explanation: string;
}

const STEPS_MAX = 2_000_000;
const EXPLAINED_ITEMS_MAX = 6;

/** The key starts absent. Operations that touch in time count as concurrent. */
export function checkRegister(operations: RegisterOperation[], stepsMax = STEPS_MAX): RegisterVerdict {
  const search = new Search(operations, stepsMax);
  for (const { operation, returns } of eventsOf(operations)) {
    if (!returns) {
      search.invoke(operation);
      continue;
    }
    const before = search.possibilities;
    search.complete(operation);
    if (search.exhausted) {
      return { verdict: "unknown", explanation: `gave up after ${stepsMax} steps, at: ${show(operation)}` };
    }
    if (search.possibilities.length === 0) {
      return { verdict: "illegal", explanation: explain(operation, before, operations) };
    }
  }
  return { verdict: "ok", explanation: `${operations.length} operations are linearizable` };
}

function eventsOf(operations: RegisterOperation[]) {
  const events = operations.flatMap((operation) => {
    const invocation = { operation, at: operation.invokedAt, returns: false };
    if (operation.returnedAt === undefined) return operation.type === "read" ? [] : [invocation];
    if (operation.returnedAt < operation.invokedAt) {
      throw new RangeError(`returned before it was invoked: ${show(operation)}`);
    }
    return [invocation, { operation, at: operation.returnedAt, returns: true }];
  });
  return events.sort((a, b) => a.at - b.at || Number(a.returns) - Number(b.returns));
}

interface Possibility {
  value: Value;
  /** The bits of the open operations that have taken effect. */
  done: bigint;
  /** The bits of the operations of unknown outcome that have. */
  spent: bigint;
}

interface Pending {
  operation: RegisterOperation;
  bit: bigint;
}

class Search {
  possibilities: Possibility[] = [{ value: undefined, done: 0n, spent: 0n }];
  #stepsLeft: number;
  #open: Pending[] = [];
  /** Operations of unknown outcome. Nothing tells those of a group apart, so its oldest goes first. */
  readonly #unknown = new Map<string, Pending[]>();
  #nextUnknownBit = 1n;
  /** The values that some operation read or compared with. */
  readonly #noticed = new Set<Value>();
  /** For each value, how many operations that write it have not returned. */
  readonly #writersLeft = new Map<Value, number>();

  constructor(operations: RegisterOperation[], stepsMax: number) {
    this.#stepsLeft = stepsMax;
    for (const operation of operations) {
      if (operation.type !== "write") this.#noticed.add(subjectOf(operation));
      this.#countWriter(operation, 1);
    }
  }

  get exhausted(): boolean {
    return this.#stepsLeft < 0;
  }

  invoke(operation: RegisterOperation): void {
    if (operation.returnedAt !== undefined) {
      let bit = 1n;
      while (this.#open.some((open) => open.bit === bit)) bit <<= 1n;
      this.#open.push({ operation, bit });
      return;
    }
    const key = JSON.stringify({
      expected: operation.type === "cas" && [operation.expected],
      value: this.#noticed.has(operation.value) && [operation.value],
    });
    this.#unknown.set(key, [...(this.#unknown.get(key) ?? []), { operation, bit: this.#nextUnknownBit }]);
    this.#nextUnknownBit <<= 1n;
  }

  /** Keeps the possibilities in which the operation has taken effect by now. */
  complete(operation: RegisterOperation): void {
    const { bit } = this.#open.find((open) => open.operation === operation) as Pending;
    const live = this.#dropHopeless();
    const seen = new Frontier();
    const next = new Frontier();
    const queue = this.possibilities.map((each) => ({ ...each, spent: each.spent & live }));
    for (const queued of queue) {
      if (--this.#stepsLeft < 0) return;
      const possibility = this.#observe(queued);
      if (possibility.done & bit) next.add({ ...possibility, done: possibility.done ^ bit });
      else if (seen.add(possibility)) queue.push(...this.#successors(possibility));
    }
    this.possibilities = next.all();
    this.#open = this.#open.filter((open) => open.bit !== bit);
    this.#countWriter(operation, -1);
  }

  /** What changes nothing loses nothing by taking effect at its first chance. */
  #observe(possibility: Possibility): Possibility {
    let { done } = possibility;
    for (const { operation, bit } of this.#open) {
      if (!mayWrite(operation) && fits(operation, possibility.value)) done |= bit;
    }
    return { ...possibility, done };
  }

  *#successors({ value, done, spent }: Possibility): Iterable<Possibility> {
    const waiting = this.#open.filter(({ bit }) => !(done & bit));
    for (const { operation, bit } of waiting) {
      if (fits(operation, value)) yield { value: after(operation, value), done: done | bit, spent };
    }
    const spare = [...this.#unknown.values()].flatMap(
      (group) => group.find(({ bit }) => !(spent & bit)) ?? [],
    );
    const needed = new Set<Value>();
    let anyChangeHelps = false;
    for (const { operation } of [...waiting, ...spare]) {
      if (operation.type === "write") continue;
      if (operation.type === "read" || mayWrite(operation)) needed.add(subjectOf(operation));
      if (operation.type === "cas" && operation.returnedAt !== undefined && !operation.succeeded) {
        anyChangeHelps ||= operation.expected === value;
      }
    }
    for (const { operation, bit } of spare) {
      const changed = after(operation, value);
      if (changed === value) continue;
      if (anyChangeHelps || needed.has(changed)) yield { value: changed, done, spent: spent | bit };
    }
  }

  /**
   * Forgets each swap of unknown outcome whose expected value cannot come back, so that
   * possibilities which differ only in it merge. Returns the bits of those that remain.
   */
  #dropHopeless(): bigint {
    let live = 0n;
    for (const [key, group] of this.#unknown) {
      const { operation } = group[0] as Pending;
      const hopeless =
        operation.type === "cas" &&
        !this.#writersLeft.get(operation.expected) &&
        !this.possibilities.some(({ value }) => value === operation.expected);
      if (hopeless) this.#unknown.delete(key);
      else for (const { bit } of group) live |= bit;
    }
    return live;
  }

  #countWriter(operation: RegisterOperation, change: number): void {
    if (!mayWrite(operation)) return;
    this.#writersLeft.set(operation.value, (this.#writersLeft.get(operation.value) ?? 0) + change);
  }
}

/** A set of possibilities, less any that merely spent more than another to reach the same place. */
class Frontier {
  readonly #places = new Map<string, Possibility[]>();

  add(added: Possibility): boolean {
    const place = added.value === undefined ? `${added.done}` : `${added.done} ${added.value}`;
    const rivals = this.#places.get(place) ?? [];
    if (rivals.some(({ spent }) => (spent & added.spent) === spent)) return false;
    this.#places.set(place, [...rivals.filter(({ spent }) => (spent & added.spent) !== added.spent), added]);
    return true;
  }

  all(): Possibility[] {
    return [...this.#places.values()].flat();
  }
}

/** The value that an operation is about: what it compares with, or else what it read or wrote. */
function subjectOf(operation: RegisterOperation): Value {
  return operation.type === "cas" ? operation.expected : operation.value;
}

function mayWrite(operation: RegisterOperation): boolean {
  if (operation.type !== "cas") return operation.type === "write";
  return operation.succeeded !== false || operation.returnedAt === undefined;
}

/** Whether the operation's answer is the one that it would get while the key holds `value`. */
function fits(operation: RegisterOperation, value: Value): boolean {
  if (operation.type === "read") return operation.value === value;
  if (operation.type === "write" || operation.succeeded === undefined) return true;
  return operation.succeeded === (operation.expected === value);
}

function after(operation: RegisterOperation, value: Value): Value {
  return operation.type === "write" || subjectOf(operation) === value ? operation.value : value;
}

function explain(stuck: RegisterOperation, before: Possibility[], operations: RegisterOperation[]): string {
  const values = [...new Set(before.map(({ value }) => value))].slice(0, EXPLAINED_ITEMS_MAX);
  const relevant = new Set([subjectOf(stuck), ...values]);
  const end = stuck.returnedAt as number;
  const witnesses = operations
    .filter((other) => other !== stuck && other.invokedAt <= end && relevant.has(other.value))
    .filter((other) => mayWrite(other) || (other.type === "read" && other.returnedAt !== undefined))
    .sort((a, b) => a.invokedAt - b.invokedAt);
  // For each value that matters, its last writer and its last reader.
  const last = new Map(witnesses.map((other) => [JSON.stringify([other.value, mayWrite(other)]), other]));
  const shown = [...last.values()].sort((a, b) => a.invokedAt - b.invokedAt).slice(-EXPLAINED_ITEMS_MAX);
  return [
    `no order of the operations explains: ${show(stuck)}`,
    `the key could only hold ${values.map(showValue).join(" or ")} by then, after:`,
    ...(shown.length > 0 ? shown.map((other) => `  ${show(other)}`) : ["  no write of these values"]),
  ].join("\n");
}

function show(operation: RegisterOperation): string {
  const time = (at: number | undefined) => (at === undefined ? "unknown" : Number(at.toFixed(3)));
  const when = `[${time(operation.invokedAt)}, ${time(operation.returnedAt)}] ${operation.client}`;
  const value = showValue(operation.value);
  if (operation.type === "read") return `${when} read ${value}`;
  if (operation.type === "write")
    return `${when} ${operation.value === undefined ? "deleted" : `wrote ${value}`}`;
  const verb = operation.succeeded ? "swapped" : mayWrite(operation) ? "tried to swap" : "failed to swap";
  return `${when} ${verb} ${showValue(operation.expected)} for ${value}`;
}

function showValue(value: Value): string {
  return value === undefined ? "nothing" : JSON.stringify(value);
}
