import { Verb } from "../../protocol/generated/consul_pb.js";
import { Digest } from "../digest.js";
import { scrub } from "../scrub.js";
import { bytes, operation } from "../state.fixture.js";

export const change = (kind, value) => operation("consul", { change: { case: kind, value } });

/** Each step is `{ verb: "SET", key: "k", ... }`, with text for bytes. */
export const transaction = (...steps) =>
  change("transaction", {
    steps: steps.map(({ verb, key, value = "", ...more }) => {
      return { ...more, verb: Verb[verb], key: bytes(key), value: bytes(value) };
    }),
  });

export const sessionId = (number) => `00000000-0000-4000-0000-${String(number).padStart(12, "0")}`;

export function scrubHashOf(state) {
  const digest = new Digest();
  for (const _ of scrub(state.freeze(), digest));
  return digest.bits;
}
