import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { BATCHED_PATHS } from "../../protocol/batch.js";
import { BatchedMethod, LibraryMethods } from "../../protocol/generated/library_codec.js";
import { batchRoute } from "./batch.js";

const { RANGE, PUT } = BatchedMethod;
const { input, output } = LibraryMethods.batch;
const requestOf = (...methods) => input.encode({ calls: methods.map((method) => ({ method })) });

function batchOver(replyTo) {
  const routes = [...BATCHED_PATHS].map(([method, path]) => [
    path,
    { kind: "unary", call: async () => replyTo(method) },
  ]);
  return batchRoute(new Map(routes))[1];
}

test("a batch's answers last as long as its reply, and no longer", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const answers = [];
  const batch = batchOver(() => {
    const answer = Uint8Array.of(answers.length);
    answers.push(new WeakRef(answer));
    return () => answer;
  });
  await batch.call(requestOf(PUT), {}).then(() => {});
  const kept = await batch.call(requestOf(PUT), {});
  // A weak reference is strong until the turn that made it ends.
  await setImmediate();
  collect();
  expect(answers.map((each) => each.deref()?.[0])).toEqual([undefined, 1]);
  expect([...output.decode(kept()).results[0].response]).toEqual([1]);
  expect(output.decode((await batch.call(requestOf(PUT), {}))()).results).toHaveLength(1);
});

test("a batch takes one slice of one large read, and no more in that turn", async () => {
  let slices = 0;
  const batch = batchOver((method) => () => {
    if (method === PUT) return Uint8Array.of(1);
    slices++;
    return async () => Uint8Array.of(2);
  });
  const { results } = output.decode((await batch.call(requestOf(PUT, RANGE, RANGE, RANGE), {}))());
  expect([results.map(({ dropped }) => dropped), slices]).toEqual([[false, true, true, true], 1]);
});
