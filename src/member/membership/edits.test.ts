import fc from "fast-check";
import { expect, test } from "vitest";
import { Promotion, Role } from "../../protocol/generated/configuration_pb.js";
import { foundingConfiguration } from "../peers/founders.js";
import * as edits from "./edits.js";

const urlsOf = (name) => [`http://${name}:2380`];
const founded = (names) =>
  foundingConfiguration(
    [...names].map((name, index) => ({ id: BigInt(index + 1), name, peerUrls: urlsOf(name) })),
    (id) => id + 100n,
    1,
  );
const newcomer = (name, incarnation, more = {}) => ({
  ...{ name, incarnation, peerUrls: urlsOf(name), version: "1.0.0", featureLevel: 1, nonVoter: false },
  ...more,
});
const after = (configuration, ...steps) => steps.reduce((current, edit) => edit(current), configuration);

function refusalOf(configuration, edit) {
  try {
    edit(configuration);
  } catch (error) {
    if (error instanceof edits.ChangeRefused) return error.kind;
    throw error;
  }
}

test("joining twice adds one learner", () => {
  const once = after(founded("a"), edits.join(7n, newcomer("b", 9n)));
  expect(edits.recordIn(once, 7n)).toMatchObject({ role: Role.LEARNER, promotion: Promotion.WHEN_STABLE });
  expect(edits.join(8n, newcomer("b", 9n))(once)).toBe(once);
});

test.each([
  ["voter", false, Role.LEARNER, Promotion.WHEN_CAUGHT_UP],
  ["learner", false, Role.LEARNER, Promotion.BY_OPERATOR],
  ["non-voter", false, Role.NON_VOTER, Promotion.BY_OPERATOR],
  ["voter", true, Role.NON_VOTER, Promotion.BY_OPERATOR],
])("a place kept for a %s is taken once, with --non-voter %s", (entrance, nonVoter, role, promotion) => {
  const kept = after(founded("a"), edits.add(7n, urlsOf("b"), entrance));
  const taken = after(kept, edits.claim(newcomer("b", 9n, { nonVoter })));
  expect(edits.recordIn(taken, 7n)).toMatchObject({ name: "b", incarnation: 9n, role, promotion });
  expect(edits.claim(newcomer("b", 10n))(taken)).toBe(taken);
});

test("each refusal has its kind", () => {
  const two = after(founded("a"), edits.join(7n, newcomer("n", 9n, { nonVoter: true })));
  expect(refusalOf(two, edits.join(8n, newcomer("a", 10n)))).toBe("url-taken");
  expect(refusalOf(two, edits.join(8n, newcomer("a", 10n, { peerUrls: urlsOf("b") })))).toBe("name-taken");
  expect(refusalOf(two, edits.join(8n, newcomer("b", 10n, { featureLevel: 0 })))).toBe("too-old");
  expect(refusalOf(two, edits.move(7n, urlsOf("a")))).toBe("url-taken");
  expect(refusalOf(two, edits.remove(8n))).toBe("not-found");
  expect(refusalOf(two, edits.remove(1n))).toBe("quorum");
  expect(refusalOf(two, edits.demote(1n))).toBe("quorum");
  expect(refusalOf(two, edits.promoteLearner(1n))).toBe("not-learner");
  expect(refusalOf(two, edits.promoteLearner(7n))).toBe("non-voter");
  expect(refusalOf(two, edits.promote(7n))).toBe(undefined);

  const full = founded(Array.from({ length: edits.MEMBERS_MAX }, (_, index) => `m${index}`));
  expect(refusalOf(full, edits.add(99n, urlsOf("b"), "learner"))).toBe("too-many");
  expect(refusalOf(full, edits.move(1n, urlsOf("b")))).toBe(undefined);
});

test("the level rises when the last older member is upgraded or removed, and an empty place does not count", () => {
  const upgrade = (id, name) => edits.describe(id, newcomer(name, id + 100n, { featureLevel: 2 }));
  const mixed = after(founded("ab"), edits.add(7n, urlsOf("c"), "voter"), upgrade(1n, "a"));
  expect(mixed.featureLevel).toBe(1);
  expect(after(mixed, upgrade(2n, "b")).featureLevel).toBe(2);
  expect(after(mixed, edits.remove(2n)).featureLevel).toBe(2);
});

test("whatever the edits, one vote changes at a time, only a promotion gives one, and the level never falls", () => {
  const name = fc.constantFrom(..."abcdef");
  const step = fc.record({
    kind: fc.constantFrom(..."add join claim describe move remove promote promoteLearner demote".split(" ")),
    target: fc.nat(),
    entrance: fc.constantFrom(...Object.keys(edits.ENTRANCES)),
    self: fc.record({
      name,
      peerUrls: name.map(urlsOf),
      featureLevel: fc.integer({ min: 1, max: 3 }),
      nonVoter: fc.boolean(),
    }),
  });
  const idsOf = ({ members }, role) => members.filter((each) => each.role === role).map(({ id }) => id);

  const property = fc.property(fc.array(step, { minLength: 10, maxLength: 40 }), (steps) => {
    let before = founded("abc");
    for (const [index, { kind, target, entrance, self }] of steps.entries()) {
      const { id, incarnation } = before.members[target % before.members.length];
      const fresh = BigInt(1000 + index);
      const edit = {
        add: edits.add(fresh, self.peerUrls, entrance),
        join: edits.join(fresh, newcomer("", fresh, self)),
        claim: edits.claim(newcomer("", fresh, self)),
        describe: edits.describe(id, newcomer("", incarnation, self)),
        move: edits.move(id, self.peerUrls),
        remove: edits.remove(id),
        promote: edits.promote(id),
        promoteLearner: edits.promoteLearner(id),
        demote: edits.demote(id),
      }[kind];
      const untouched = structuredClone(before);
      const next = refusalOf(before, edit) ? before : edit(before);
      expect(before).toEqual(untouched);
      if (next === before) continue;

      const [was, is] = [idsOf(before, Role.VOTER), idsOf(next, Role.VOTER)];
      const gained = is.filter((voter) => !was.includes(voter));
      expect(gained.length + was.filter((voter) => !is.includes(voter)).length).toBeLessThanOrEqual(1);
      expect(is).not.toEqual([]);
      if (!kind.startsWith("promote")) expect(gained).toEqual([]);
      if (kind !== "promote" && kind !== "remove") {
        expect(idsOf(next, Role.NON_VOTER)).toEqual(expect.arrayContaining(idsOf(before, Role.NON_VOTER)));
      }
      expect(next.version).toBe(before.version + 1n);
      expect(next.featureLevel).toBeGreaterThanOrEqual(before.featureLevel);
      const started = next.members.filter((member) => member.incarnation !== 0n);
      expect(started.filter(({ featureLevel }) => featureLevel < next.featureLevel)).toEqual([]);
      const labels = next.members.flatMap((member) => [edits.labelOf(member), ...member.peerUrls]);
      expect(new Set(labels).size).toBe(labels.length);
      before = next;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
