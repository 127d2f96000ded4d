import { expect, test } from "vitest";
import { Finding_Outcome as Outcome } from "../../protocol/generated/integrity_pb.js";
import { DIGESTS_KEPT, DigestLog, firstDifference } from "./digest-log.js";
import { tally } from "./tally.js";

// Members are numbered from 1. "7<1" has hash 7 and is a copy of member 1, "7!" is quarantined, "-" is silent.
// A member with "?" knows of a dispute, and "7=1" is a copy by an operator's choice.
function outcomeOf(voterCount, text, trusted, trustedBefore) {
  const said = text.split(" ").map((word, at) => ({ word, id: BigInt(at + 1) }));
  const opinions = said.flatMap(({ word, id }) => {
    const [hash, ...sources] = word.match(/\d+/g)?.map(BigInt) ?? [];
    return hash === undefined
      ? []
      : [
          {
            id,
            hash,
            sources,
            copiedByChoice: word.includes("="),
            quarantined: word.endsWith("!"),
            disputed: word.endsWith("?"),
          },
        ];
  });
  const voters = said.slice(0, voterCount).map(({ id }) => id);
  const quarantined = opinions.filter((each) => each.quarantined).map(({ id }) => id);
  const membership = { voters, quorum: Math.floor(voterCount / 2) + 1 };
  const { outcome, hash } = tally(membership, { index: 1, opinions, quarantined, trusted, trustedBefore });
  return outcome === Outcome.MAJORITY ? Number(hash) : Outcome[outcome];
}

test.each([
  ["two of three", 3, "8 7 7", 7],
  ["two of three, one silent", 3, "7 7 -", 7],
  ["one against one", 3, "8 7 -", "DISPUTED"],
  ["all different", 3, "7 8 9", "DISPUTED"],
  ["one alone", 3, "7 - -", "TOO_FEW"],
  ["a copy is no second opinion", 3, "8 8<1 7", "DISPUTED"],
  ["nor while the third is silent", 3, "8 8<1 -", "TOO_FEW"],
  ["nor are two copies of one", 3, "7 8<1 8<1", "DISPUTED"],
  ["nor a copy at second hand", 5, "8 8<4<1 8 7 7", "DISPUTED"],
  ["a copy counts in its source's place", 3, "8 7<1 7", 7],
  ["copies that nobody opposes", 3, "7 7<1 7<1", 7],
  ["but not after a dispute", 3, "8? 8<1 8<1", "TOO_FEW"],
  ["unless an operator chose them", 3, "8? 8=1? 8=1", 8],
  ["and chose all of them", 3, "8? 8=1 8<1", "TOO_FEW"],
  ["nor does such a copy speak for a silent voter", 3, "8 8=1 -", "TOO_FEW"],
  ["copies that only the quarantined oppose", 3, "7 7<1 8!", 7],
  ["the quarantined make no majority", 3, "8! 8! 7", "TOO_FEW"],
  ["nor vouch for themselves", 1, "8!", "TOO_FEW"],
  ["learners have no say", 3, "8 7 - 7 7", "DISPUTED"],
])("%s", (_, voterCount, text, expected) => {
  expect(outcomeOf(voterCount, text)).toBe(expected);
});

test("the operator's choice counts only where there is no majority, and only for a voter", () => {
  expect(outcomeOf(3, "8 8<1 7", 3n)).toBe(7);
  expect(outcomeOf(3, "8 8 7", 3n)).toBe(8);
  expect(outcomeOf(2, "8 9 7", 3n)).toBe("DISPUTED");
});

test("an earlier choice lets its repairs finish, and settles no dispute", () => {
  expect(outcomeOf(3, "8! 8! 7", undefined, 3n)).toBe(7);
  expect(outcomeOf(3, "8! 7 9", undefined, 3n)).toBe("DISPUTED");
});

test("a digest log is bounded, and two of them show where they part", () => {
  const [own, other] = [new DigestLog(0, 0), new DigestLog(0, 0)];
  const last = 3 * DIGESTS_KEPT;
  for (let index = 1; index <= last; index++) {
    own.push(index);
    other.push(index < last - 5 ? index : -index);
  }
  expect([own.at(1), own.at(last - DIGESTS_KEPT + 1), own.at(last + 1)]).toEqual([
    undefined,
    BigInt(last - DIGESTS_KEPT + 1),
    undefined,
  ]);
  expect(firstDifference(own.range(0, last), other.range(0, last))).toEqual({ index: last - 5, exact: true });
  expect(firstDifference(own.range(0, last), other.range(last - 2, last))).toEqual({
    index: last - 2,
    exact: false,
  });
  expect(firstDifference(own.range(0, last - 6), other.range(0, last))).toBeUndefined();
});
