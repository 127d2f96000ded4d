// Inputs for the fuzzers: values at the edges, messages made from a schema, and small changes to valid ones.
import { create, type DescField, type DescMessage, ScalarType, toBinary } from "@bufbuild/protobuf";
import type { Dice } from "../../sim/random.js";

type Fields = Record<string, unknown>;

const EDGES = [7n, 8n, 16n, 31n, 32n, 53n, 63n, 64n].flatMap((bits) =>
  [-1n, 0n, 1n].flatMap((step) => [2n ** bits + step, step - 2n ** bits]),
);
/** Few, so that one request meets what another made. */
const NAMES = ["a", "b", "a/", "a/1", "a0", "root", "\0", "http://z:2380"];
const ODD_TEXTS = [
  ...["", " ", "__proto__", "constructor", "toString", "\ud800", "\uffff", "é€😀", "\r\nx: y", "%", "%ff%00"],
  ...["../..", "/", "//", "-0", "1e999", "NaN", "0x10", "1.5", "true", "null", "http://", "http://[", "\\"],
  ...["10s", "0s", "-1s", "9999999999999h", "1e3s", ".s", "x".repeat(600), "9".repeat(400), "/".repeat(3000)],
];

export function times<T>(count: number, make: () => T): T[] {
  return Array.from({ length: count }, make);
}

export function wildInteger(dice: Dice): bigint {
  return dice.chance(0.65) ? BigInt(dice.integer(-1, 5)) : dice.pick(EDGES);
}

export function wildText(dice: Dice): string {
  if (dice.chance(0.65)) return dice.pick(NAMES);
  return dice.chance(0.75) ? dice.pick(ODD_TEXTS) : String(wildInteger(dice));
}

export function noise(dice: Dice, maxBytes = 40): Buffer {
  return Buffer.from(times(dice.integer(0, maxBytes), () => dice.integer(0, 255)));
}

/** A copy with one to three changes: a bit, a run of extreme bytes, a cut, a gap, a repeat or an insertion. */
export function mutateBytes(dice: Dice, original: Uint8Array): Buffer {
  let bytes = Buffer.from(original);
  for (let left = dice.pick([1, 1, 2, 3]); left > 0; left--) {
    const start = dice.integer(0, Math.max(0, bytes.length - 1));
    const end = Math.min(bytes.length, start + dice.pick([1, 2, 4, 8, 10]));
    const [before, part, after] = [bytes.subarray(0, start), bytes.subarray(start, end), bytes.subarray(end)];
    const flipped = part.map((byte, at) => (at === 0 ? byte ^ (1 << dice.integer(0, 7)) : byte));
    const filled = Buffer.alloc(part.length, dice.pick([0, 0x7f, 0x80, 0xff]));
    const middle = dice.pick([
      [flipped],
      [flipped],
      [filled],
      [filled],
      [],
      [part, part],
      [noise(dice, 8), part],
    ]);
    bytes = Buffer.concat(dice.chance(0.1) ? [before] : [before, ...middle, after]);
  }
  return bytes;
}

function wildScalar(dice: Dice, field: DescField): unknown {
  if (field.enum && dice.chance(0.85)) return dice.pick(field.enum.values).number;
  const integer = wildInteger(dice);
  switch (field.scalar ?? ScalarType.INT32) {
    case ScalarType.BOOL:
      return dice.chance(0.5);
    case ScalarType.STRING:
      return Buffer.from(wildText(dice)).toString();
    case ScalarType.BYTES:
      return dice.chance(0.9) ? Buffer.from(wildText(dice)) : noise(dice);
    case ScalarType.DOUBLE:
      return dice.pick([Number(integer), 0.5, Number.NaN, Number.POSITIVE_INFINITY]);
    case ScalarType.INT32:
      return Number(BigInt.asIntN(32, integer));
    case ScalarType.UINT32:
    case ScalarType.FIXED32:
      return Number(BigInt.asUintN(32, integer));
    case ScalarType.INT64:
      return BigInt.asIntN(64, integer);
    default:
      return BigInt.asUintN(64, integer);
  }
}

function setWild(dice: Dice, message: Fields, field: DescField, depth: number): void {
  const one = (): unknown =>
    field.message ? wildMessage(dice, field.message, depth + 1) : wildScalar(dice, field);
  if (field.oneof) message[field.oneof.localName] = { case: field.localName, value: one() };
  else message[field.localName] = field.fieldKind === "list" ? times(dice.integer(0, 3), one) : one();
}

/** Well typed, with no regard for meaning. The first field is mostly set, as little is accepted without it. */
export function wildMessage(dice: Dice, schema: DescMessage, depth = 0) {
  const message = create(schema);
  const density = dice.pick([0.2, 0.5, 0.9]);
  for (const [at, member] of (depth > 4 ? [] : schema.members).entries()) {
    if (!dice.chance(at === 0 ? 0.9 : density)) continue;
    setWild(dice, message, member.kind === "oneof" ? dice.pick(member.fields) : member, depth);
  }
  return message;
}

/** Changes one field, at any depth, in place. */
export function mutateMessage(dice: Dice, schema: DescMessage, message: Fields): void {
  const places: [Fields, DescField][] = [];
  const visit = (within: DescMessage, part: Fields): void => {
    for (const field of within.fields) {
      const chosen = field.oneof && (part[field.oneof.localName] as Fields);
      if (chosen && chosen.case !== field.localName) continue;
      places.push([part, field]);
      const inner = [chosen ? chosen.value : part[field.localName]].flat().filter(Boolean);
      if (field.message) for (const each of inner) visit(field.message, each as Fields);
    }
  };
  visit(schema, message);
  if (places.length === 0) return;
  const [part, field] = dice.pick(places);
  const old = part[field.localName];
  if (typeof old === "bigint" && old > 0n && old < 2n ** 62n && dice.chance(0.4))
    part[field.localName] = old + dice.pick([-1n, 1n, 2n]);
  else if (old instanceof Uint8Array && dice.chance(0.7)) part[field.localName] = mutateBytes(dice, old);
  else if (field.fieldKind === "message" && dice.chance(0.4)) part[field.localName] = undefined;
  else setWild(dice, part, field, 2);
}

/** Wraps a message in the fields with these tags, again and again. */
function nested(tags: readonly number[], levels: number): Buffer {
  const prefixes: number[][] = [];
  for (let [level, bytes] = [0, 0]; level < levels; level++) {
    const prefix = [
      tags[level % tags.length] ?? 0,
      (bytes & 0x7f) | 0x80,
      ((bytes >> 7) & 0x7f) | 0x80,
      bytes >> 14,
    ];
    prefixes.push(prefix);
    bytes += prefix.length;
  }
  return Buffer.from(prefixes.reverse().flat());
}

/** Mostly a message of this kind. Otherwise a damaged one, noise, or what is a very deep Txn. */
export function wildEncoding(
  dice: Dice,
  schema: DescMessage,
  message = wildMessage(dice, schema),
): Uint8Array {
  const bytes = toBinary(schema, message);
  if (dice.chance(0.75)) return bytes;
  if (dice.chance(0.75)) return mutateBytes(dice, bytes);
  return dice.chance(0.8) ? noise(dice) : nested([0x22, 0x12], dice.pick([20, 98, 102, 4000]));
}

export function wildJson(dice: Dice, depth = 0): unknown {
  const inner = (): unknown => wildJson(dice, depth + 1);
  const kinds = [
    ...[() => wildText(dice), () => Number(wildInteger(dice)), () => String(wildInteger(dice))],
    () => dice.pick([null, true, false, 0.5, -1e308]),
    () => times(dice.integer(0, 2), inner),
    () => Object.fromEntries(times(dice.integer(0, 2), () => [dice.pick(ODD_TEXTS.slice(0, 5)), inner()])),
  ];
  return dice.pick(depth < 2 ? kinds : kinds.slice(0, 4))();
}

/** The JSON of a value: as it is, with some parts replaced by wild ones, damaged, or nested very deep. */
export function wildBody(dice: Dice, value: unknown): Buffer {
  const replacing = dice.pick([0, 0, 0.1, 0.3]);
  const text = JSON.stringify(value, (_, part) => (dice.chance(replacing) ? wildJson(dice, 1) : part));
  if (dice.chance(0.85)) return Buffer.from(text);
  const levels = dice.pick([150, 5000]);
  if (dice.chance(0.2))
    return Buffer.from(text.replace(/"[^"]*"(?=[,}])/, "[".repeat(levels) + "]".repeat(levels)));
  return mutateBytes(dice, Buffer.from(text));
}

/** Any few of the choices. */
export function someOf<T>(dice: Dice, choices: readonly T[], chance = 0.3): T[] {
  return choices.filter(() => dice.chance(chance));
}

/** As a URL's path or query has it. Node's parser lets no space or control character through. */
export function inUrl(dice: Dice, text: string): string {
  const unsafe = dice.chance(0.8) ? /[^\w./-]/g : /[^\x21-\x7e\x80-\xff]/g;
  const hex = (character: string): string => Buffer.from(character, "latin1").toString("hex");
  return Buffer.from(text)
    .toString("latin1")
    .replace(unsafe, (character) => `%${hex(character)}`);
}
