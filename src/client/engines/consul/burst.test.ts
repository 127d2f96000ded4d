import { expect, test } from "vitest";
import { connected } from "./consul.fixture.js";

const burst = ({ kv }, count) =>
  Promise.allSettled(Array.from({ length: count }, (_, at) => kv.put(String(at), "")));

test("a burst that outlasts the timeout succeeds", async () => {
  const { time, answers, client } = await connected();
  const { write } = answers;
  answers.write = () => ({ ...write(), delayMs: 1500 });
  const outcomes = await time.settle(burst(client, 700));
  expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(700);
});

test("in an outage a whole burst fails within twice the timeout, and only what was sent is in doubt", async () => {
  const { time, cluster, client, sent } = await connected();
  cluster.silent.add("a");
  const outcomes = await time.settle(burst(client, 3000), 20_100);
  const failed = (name) => outcomes.filter(({ reason }) => reason?.name === name).length;
  expect(failed("UnknownOutcomeError")).toBe(sent("write").length);
  expect(failed("UnavailableError")).toBe(3000 - sent("write").length);
});
