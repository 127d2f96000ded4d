// Whatever a client sends is answered, and the member goes on serving, with a state that it can load again.
import { expect, test } from "vitest";
import { digestOf } from "../../sim/check/ledger.js";
import { begin, ROOT } from "../../sim/scenarios/auth.fixture.js";
import { simulate } from "../../sim/script.js";
import { REQUEST_TIMEOUT_MS } from "../../src/member/settings.js";
import { Auth } from "../../src/protocol/generated/auth_pb.js";
import { StateLoader } from "../../src/state/loader.js";
import { fuzz } from "../support/fuzz.js";
import { adminVisitor, consulVisitor, gatewayVisitor, grpcVisitor, RPCS } from "./visitors.js";

const REQUESTS_A_RUN = 100;
const GRPC_SUCCESSES = ["Put OK", "Txn OK", "Batch OK", "AwaitTurn OK", "OK in a batch"];

async function furnish(world, machine, withUsers) {
  await world.put("a/1", "v", { lease: await world.grant(60) });
  if (!withUsers) return;
  await world.settle(begin(machine, Auth.method.userAdd, { name: "root", password: "a" }));
  await world.settle(begin(machine, Auth.method.userGrantRole, { user: "root", role: "root" }));
  expect(await world.settle(begin(machine, Auth.method.authEnable, {}, ROOT))).toHaveProperty("header");
}

/** Makes the requests one after another, and leaves open those that may wait. */
function visit(visitor, dice, count, seed) {
  return simulate({ seed, members: 1 }, async (world) => {
    const machine = await world.leader();
    // That checker would take the changes that are asked for here for the autopilot's.
    const fail = world.fail.bind(world);
    world.fail = (checker, finding) => void (checker !== "membership" && fail(checker, finding));
    await furnish(world, machine, dice.chance(0.4));
    const next = visitor(dice, machine.run, count);
    for (let left = REQUESTS_A_RUN; left > 0; left--) {
      const { input, mayWait, outcome } = next();
      world.timeline.note("client", input.slice(0, 500));
      const counted = outcome.then(count);
      await (mayWait ? world.advance(20) : world.settle(counted, 2 * REQUEST_TIMEOUT_MS));
    }
    await world.put("after", "v");
    const loader = new StateLoader();
    for (const chunk of machine.member.state.snapshot()) loader.add(chunk);
    expect(digestOf(loader.finish().snapshot())).toBe(digestOf(machine.member.state.snapshot()));
    machine.restart();
    expect(await world.get("after")).toBe("v");
  });
}

test("the fuzzer knows every gRPC method", () =>
  simulate({ members: 1 }, async ({ machines }) => {
    expect([...RPCS.keys()].sort()).toEqual([...machines[0].run.service.keys()].sort());
  }));

test.each([
  ["gRPC", grpcVisitor, [...GRPC_SUCCESSES, "INVALID_ARGUMENT", "NOT_FOUND", "OUT_OF_RANGE", "no message"]],
  ["gateway", gatewayVisitor, ["200", "bad JSON", "400", "404"]],
  ["Consul", consulVisitor, ["200", "400", "404", "405", "409", "a lock", "a transaction"]],
  ["admin and dashboard", adminVisitor, ["200", "400", "404", "405", "409", "a change"]],
])("wild %s requests", (_, visitor, reaches) =>
  fuzz({ runs: 4, reaches }, (dice, count, seed) => visit(visitor, dice, count, seed)),
);

test.each([
  ["is never answered", () => new Promise(() => {}), "still waiting"],
  ["halts the member", ({ member }) => member.stop(new Error("a bug")), "stopped"],
])("a request that %s is a fault", async (_, act, words) => {
  const visitor = (_dice, run) => () => ({ input: "", mayWait: false, outcome: act(run) });
  const fuzzing = fuzz({ runs: 1, reaches: [] }, (...run) => visit(visitor, ...run), {});
  await expect(fuzzing).rejects.toMatchObject({ cause: { message: expect.stringContaining(words) } });
});
