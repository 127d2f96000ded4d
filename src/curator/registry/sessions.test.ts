import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../sim/time.js";
import { Prover, publicKeyOf } from "../proof.js";
import { CHALLENGE_MAX_MS, Sessions } from "./sessions.js";

const MESSAGE = { method: "POST", path: "/v1/nodes/n1/heartbeat", body: "{}" };
const identity = generateKeyPairSync("x25519").privateKey;

function tenure() {
  const time = new VirtualTime();
  const sessions = new Sessions(new SimulatedClock(time));
  const refusalOf = (header, message = MESSAGE) => {
    try {
      sessions.keep(
        "n1",
        sessions.check("n1", header, message, () => publicKeyOf(identity)),
      );
      return undefined;
    } catch (error) {
      return error;
    }
  };
  const challenge = () => refusalOf().headers["www-authenticate"].split(" ")[1];
  return { time, challenge, verdict: (...given) => refusalOf(...given)?.kind ?? "accepted" };
}

test("a proof covers the method, the path and the body, and is not good after a later one", () => {
  const { challenge, verdict } = tenure();
  const prover = new Prover(identity, challenge());
  const [first, overtaken, third] = [1, 2, 3].map(() => prover.prove(MESSAGE));
  expect(verdict(first)).toBe("accepted");
  for (const field of ["method", "path", "body"])
    expect(verdict(third, { ...MESSAGE, [field]: "x" })).toBe("forbidden");
  expect([third, third, overtaken].map((header) => verdict(header))).toEqual([
    "accepted",
    "challenge",
    "challenge",
  ]);
});

test("a challenge runs out, and cannot be dated anew", async () => {
  const { time, challenge, verdict } = tenure();
  const old = challenge();
  await time.advance(CHALLENGE_MAX_MS);
  for (const each of [old, old.replace(".0.", `.${CHALLENGE_MAX_MS}.`)]) {
    expect(verdict(new Prover(identity, each).prove(MESSAGE))).toBe("challenge");
  }
});

test("no earlier session can be opened again, at any age", async () => {
  const { time, challenge, verdict } = tenure();
  const recorded = [];
  for (let step = 0; step < 25; step++) {
    recorded.push(new Prover(identity, challenge()).prove(MESSAGE));
    expect(verdict(recorded.at(-1))).toBe("accepted");
    await time.advance(1300);
    expect(new Set(recorded.map((header) => verdict(header)))).toEqual(new Set(["challenge"]));
  }
});
