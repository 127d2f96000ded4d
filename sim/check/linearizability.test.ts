import { expect, test } from "vitest";
import { Dice } from "../random.js";
import { checkRegister, type RegisterOperation } from "./linearizability.js";

type Value = string | undefined;

/** Tries every order, straight from the definition. */
function bruteForce(left: RegisterOperation[], value: Value): boolean {
  if (left.every((operation) => operation.returnedAt === undefined)) return true;
  return left.some((next) => {
    const rest = left.filter((other) => other !== next);
    if (rest.some((other) => (other.returnedAt ?? Infinity) < next.invokedAt)) return false;
    if (next.type === "read") return next.value === value && bruteForce(rest, value);
    if (next.type === "write") return bruteForce(rest, next.value);
    const swaps = next.expected === value;
    return (next.succeeded ?? swaps) === swaps && bruteForce(rest, swaps ? next.value : value);
  });
}

/** Operations with answers drawn at random, so that most histories are illegal. */
function arbitraryHistory(dice: Dice): RegisterOperation[] {
  const values = ["a", "b", "c", "d", "e"].slice(0, dice.integer(1, 5));
  const any = () => dice.pick([undefined, ...values]);
  const unknownRate = dice.pick([0, 0.3, 0.6]);
  return Array.from({ length: dice.integer(3, 9) }, (_, index) => {
    const invokedAt = dice.integer(0, 12);
    const returnedAt = dice.chance(unknownRate) ? undefined : invokedAt + dice.integer(0, 4);
    const call = { client: `c${index}`, invokedAt, returnedAt };
    const succeeded = returnedAt === undefined ? undefined : dice.pick([true, true, false, false, undefined]);
    return dice.pick<RegisterOperation>([
      { ...call, type: "read", value: any() },
      { ...call, type: "write", value: any() },
      { ...call, type: "cas", expected: any(), value: dice.pick(values), succeeded },
    ]);
  });
}

/** What eight clients of a correct register see, when some answers are lost and those writes land late. */
function correctHistory(dice: Dice, length: number, unknownRate: number): RegisterOperation[] {
  const freeAt = Array.from({ length: 8 }, () => 0);
  const calls = Array.from({ length }, (_, index) => {
    const client = freeAt.indexOf(Math.min(...freeAt));
    const invokedAt = (freeAt[client] as number) + dice.between(0, 5);
    const end = invokedAt + dice.between(0, 10);
    freeAt[client] = end;
    const returnedAt = dice.chance(unknownRate) ? undefined : end;
    const effectAt = dice.between(invokedAt, returnedAt ?? end + dice.pick([0, 500, 1e9]));
    return { effectAt, written: `v${index}`, call: { client: `c${client}`, invokedAt, returnedAt } };
  });
  let value: Value;
  let lastRead: Value;
  return calls
    .sort((a, b) => a.effectAt - b.effectAt)
    .map(({ call, written }): RegisterOperation => {
      const type = dice.pick(["read", "write", "cas"] as const);
      if (type === "read") lastRead = value;
      if (type === "write") value = dice.chance(0.2) ? undefined : written;
      if (type !== "cas") return { ...call, type, value };
      const swaps = lastRead === value;
      if (swaps) value = written;
      const succeeded = call.returnedAt === undefined ? undefined : swaps;
      return { ...call, type, expected: lastRead, value: written, succeeded };
    });
}

test("agrees with brute force on small histories, most of them illegal", () => {
  const counts = { ok: 0, illegal: 0 };
  for (let seed = 0; seed < 10_000; seed++) {
    const history = arbitraryHistory(new Dice(seed));
    const verdict = bruteForce(history, undefined) ? "ok" : "illegal";
    expect(checkRegister(history).verdict, `seed ${seed}`).toBe(verdict);
    counts[verdict]++;
  }
  expect(counts.illegal).toBeGreaterThan(counts.ok);
  expect(counts.ok).toBeGreaterThan(2_000);
});

test.each([1, 2, 3])("decides 3,000 operations with dozens of unknown outcome (seed %i)", (seed) => {
  const history = correctHistory(new Dice(seed), 3_000, 0.03);
  expect(history.filter(({ returnedAt }) => returnedAt === undefined).length).toBeGreaterThan(60);
  expect(checkRegister(history).verdict).toBe("ok");

  const reads = history.filter((each) => each.type === "read" && each.value && each.returnedAt);
  (reads.at(-1) as RegisterOperation).value = reads.at(-30)?.value;
  expect(checkRegister(history).verdict).toBe("illegal");
});

test("says unknown, never ok, when it runs out of steps", () => {
  expect(checkRegister(correctHistory(new Dice(1), 100, 0), 50)).toMatchObject({
    verdict: "unknown",
    explanation: expect.stringContaining("gave up after 50 steps"),
  });
});

test("explains a stale read by the writes that matter", () => {
  const { explanation } = checkRegister([
    { client: "a", invokedAt: 0, returnedAt: 1, type: "write", value: "first" },
    { client: "a", invokedAt: 2, returnedAt: 3, type: "write", value: "old" },
    { client: "b", invokedAt: 4, returnedAt: undefined, type: "write", value: "new" },
    { client: "a", invokedAt: 6, returnedAt: 7, type: "read", value: "new" },
    { client: "c", invokedAt: 8, returnedAt: 9, type: "read", value: "old" },
  ]);
  expect(explanation.split("\n")).toEqual([
    'no order of the operations explains: [8, 9] c read "old"',
    'the key could only hold "new" by then, after:',
    '  [2, 3] a wrote "old"',
    '  [4, unknown] b wrote "new"',
    '  [6, 7] a read "new"',
  ]);
});
