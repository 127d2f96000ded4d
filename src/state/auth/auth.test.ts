import fc from "fast-check";
import { expect, test } from "vitest";
import { Digest } from "../digest.js";
import { AFTER_ALL_KEYS } from "../key-range.js";
import { scrub } from "../scrub.js";
import { bytes, load, operation, outcome, put, span } from "../state.fixture.js";
import { State } from "../state.js";
import { RECORD_MAX_BYTES } from "./auth.js";
import { Ranges } from "./ranges.js";

const change = (kind, value) => operation("auth", { change: { case: kind, value } });
const user = (name, hash = "hash") =>
  change("addUser", { user: name, password: { hash, tokenKey: bytes("key") } });
const permit = (role, key, permType = 2) =>
  change("grantPermission", { role, permission: { permType, ...span(key) } });
const ENABLE = [
  user("root"),
  change("grantRole", { user: "root", role: "root" }),
  change("setEnabled", true),
];

function stateAfter(operations) {
  const state = new State();
  for (const [index, each] of operations.entries()) state.apply(index + 1, each);
  return state;
}

function scrubOf(state) {
  const digest = new Digest();
  Array.from(scrub(state.freeze(), digest));
  return digest.value;
}

test("ranges cover a range exactly when they hold each of its keys", () => {
  const points = [..."\0abcdefg", AFTER_ALL_KEYS];
  const aSpan = fc
    .uniqueArray(fc.constantFrom(...points), { minLength: 2, maxLength: 2 })
    .map((pair) => pair.sort())
    .map(([start, end]) => ({ start, end }));
  const holds = ({ start, end }, point) => start <= point && point < end;
  const property = fc.property(fc.array(aSpan, { maxLength: 5 }), aSpan, (spans, asked) => {
    const expected = points.every(
      (point) => !holds(asked, point) || spans.some((each) => holds(each, point)),
    );
    expect(new Ranges(spans).covers(asked)).toBe(expected);
  });
  fc.assert(property, { seed: 7, numRuns: 1000 });
});

test("every part of the users and roles counts in the digest and in the scrub", () => {
  const base = [...ENABLE.slice(0, 2), change("addRole", "r"), change("addRole", "s")];
  const variants = [
    ...[user("a"), user("b"), user("a", "other"), change("addUser", { user: "a" }), ENABLE[2]],
    ...[permit("r", "k"), permit("r", "l"), permit("r", "k", 0), permit("s", "k")],
    ...[
      change("grantRole", { user: "root", role: "r" }),
      change("deleteRole", "r"),
      change("deleteRole", "s"),
    ],
  ];
  const states = variants.map((last) => stateAfter([...base, last]));
  for (const hashOf of [({ digest }) => digest, scrubOf])
    expect(new Set(states.map(hashOf)).size).toBe(variants.length);

  const [state] = states;
  const before = scrubOf(state);
  state.auth.user("a").password.tokenKey[0] ^= 1;
  expect(scrubOf(state)).not.toBe(before);
});

test("a snapshot keeps users and roles as they were, over many chunks, and the digest goes on alike", () => {
  const roles = ["a", "b", "c"].flatMap((name) => [
    change("addRole", name),
    permit(name, name.repeat(200_000)),
  ]);
  const state = stateAfter([...ENABLE, ...roles, user("gone"), change("deleteUser", "gone")]);
  const snapshot = state.snapshot();
  const last = change("deleteRole", "b");
  state.apply(100, last);
  const chunks = [...snapshot];
  const copy = load(chunks);
  expect([chunks.length, copy.auth.enabled, copy.auth.roles().length]).toEqual([2, true, 3]);
  copy.apply(100, last);
  expect(copy.digest).toBe(state.digest);
  expect(Buffer.concat([...copy.snapshot()]).equals(Buffer.concat([...state.snapshot()]))).toBe(true);
});

test("a refused entry changes nothing, and a member's own entry is never refused", () => {
  const state = stateAfter([...ENABLE, change("addRole", "r"), user("ann")]);
  const { auth, digest } = state;
  const by = (user, loginRevision, each) => ({ ...each, actor: { user, loginRevision } });
  const refusals = [
    [by("", 0n, put("k")), "anonymous"],
    [by("ann", auth.revision - 1n, put("k")), "login-void"],
    [by("ann", auth.revision, put("k")), "permission-denied"],
    [by("ann", 0n, change("setEnabled", false)), "permission-denied"],
    [by("ann", 0n, operation("expireLeases", {})), "permission-denied"],
    [change("deleteUser", "root"), "root-needed"],
    [change("revokeRole", { user: "root", role: "root" }), "root-needed"],
    [permit("r", "k".repeat(RECORD_MAX_BYTES)), "auth-full"],
  ];
  for (const [each, reason] of refusals)
    expect(JSON.stringify(outcome(() => state.apply(9, each)))).toContain(reason);
  expect(state.auth).toBe(auth);
  expect(state.digest).toBe(digest);
  expect(state.apply(9, put("k")).header.revision).toBe(2n);
});
