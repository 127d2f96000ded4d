import { create } from "@bufbuild/protobuf";
import { RENEWALS_MAX } from "../../../src/api/etcd/keep-alive.js";
import { KEEP_ALIVE, WATCH } from "../../../src/client/engines/etcd/methods.js";
import { RevokeLeaseSchema } from "../../../src/protocol/generated/command_pb.js";
import { DeleteRangeRequestSchema } from "../../../src/protocol/generated/etcd_pb.js";
import type { Operation } from "../../../src/state/operation.js";
import type { ClientHost } from "../../client-host.js";
import { SimulatedConnection } from "../../connection.js";
import { ELECTION_PREFIX } from "../workload/elections.js";
import { submit } from "../workload/operator.js";
import type { Fault, Strike, Undo } from "./fault.js";

/** Strikes a client, by preference one that holds a tenure. */
function onClient(fault: (host: ClientHost, strike: Strike) => Undo | undefined): Fault {
  return (strike) => {
    const { world, dice } = strike;
    const alive = world.clients.filter((host) => host.alive);
    const holders = alive.filter(({ name }) =>
      world.tenures.records.slice(-2).some(({ client }) => client === name),
    );
    const choices = holders.length > 0 && dice.chance(0.6) ? holders : alive;
    return choices.length > 0 ? fault(dice.pick(choices), strike) : undefined;
  };
}

/**
 * A monotonic clock that stops and a wall clock that goes back leave a client no way to tell the time,
 * so each client meets only one of the two.
 */
function maySuspend({ world }: Strike, host: ClientHost): boolean {
  return world.clients.indexOf(host) % 2 === 0;
}

export const CLIENT_FAULTS: Record<string, Fault> = {
  "client crash": onClient((host) => void host.crash()),
  "client pause": onClient((host) => {
    host.pause();
    return () => host.resume();
  }),
  "client suspension": onClient((host, strike) => {
    if (maySuspend(strike, host)) host.suspend();
    return () => host.resume();
  }),
  "client wall clock jump": onClient((host, strike) => {
    const { world, dice } = strike;
    const byMs = Math.round(
      (maySuspend(strike, host) ? 1 : dice.pick([-1, -1, 1])) * dice.magnitude(100, 1e8),
    );
    world.timeline.note(host.name, `has its wall clock moved by ${byMs} ms`);
    host.clock.jumpWall(byMs);
    return undefined;
  }),
  "client cut off": onClient((host, { world }) => world.cut(host, world.machines)),
  "stalled connection": onClient((host, { world, dice, durationMs }) => {
    const direction = dice.pick(["requests", "responses"] as const);
    world.timeline.note(host.name, `has its ${direction} stalled for ${Math.round(durationMs)} ms`);
    for (const connection of world.connections)
      if (connection.client === host) connection.stall(direction, durationMs);
    return undefined;
  }),
  /** An answer is on its way for long, and nothing follows it: the worst case for a holder's own count. */
  "late answer, then silence": onClient((host, { world, dice }) => {
    const lateMs = dice.between(100, 1000);
    const stalled = [...world.connections].filter(({ client }) => client === host);
    world.timeline.note(host.name, `has its responses stalled for ${Math.round(lateMs)} ms`);
    for (const connection of stalled) connection.stall("responses", lateMs);
    let mend: Undo | undefined;
    const timer = world.time.after(lateMs * dice.random(), () => {
      mend = world.cutOneWay(host, world.machines);
    });
    return () => {
      timer.cancel();
      mend?.();
    };
  }),
  "connection reset"({ world, dice }) {
    world.timeline.note("network", "resets connections");
    for (const connection of world.connections) if (dice.chance(0.6)) connection.reset();
    return undefined;
  },
  /** It asks for much and reads nothing. The client library is too well-mannered to play this part. */
  "greedy client"({ world, dice, target, durationMs }) {
    const host = { name: "greedy", clock: world.newClock(target.clockRate) };
    const connection = new SimulatedConnection(world, host, target);
    const deaf = { message() {}, end() {} };
    const everything = { key: Uint8Array.of(0), rangeEnd: Uint8Array.of(0) };
    world.timeline.note(host.name, `floods ${target.name}`);
    connection.stall("responses", durationMs * dice.random());
    connection
      .stream(WATCH.path, deaf)
      .send(WATCH.encode({ requestUnion: { case: "createRequest", value: everything } }));
    const renewals = connection.stream(KEEP_ALIVE.path, deaf);
    const renewal = KEEP_ALIVE.encode({ ID: 1n });
    for (let left = dice.pick([0, 0, RENEWALS_MAX + 10]); left > 0; left--) renewals.send(renewal);
    return () => connection.close();
  },
  /** An operator takes a contender's lease or key away. */
  eviction({ world, dice, target }) {
    const { state } = world.ledger;
    const contenders = [...state.leases()].flatMap(({ id }) =>
      state.leaseKeys(id).map((key) => ({ id, key })),
    );
    if (contenders.length === 0) return undefined;
    const { id, key } = dice.pick(contenders);
    const name = Buffer.from(key).toString();
    if (!name.startsWith(ELECTION_PREFIX)) return undefined;
    const operation = dice.pick<Operation>([
      { case: "revokeLease", value: create(RevokeLeaseSchema, { id }) },
      { case: "deleteRange", value: create(DeleteRangeRequestSchema, { key }) },
    ]);
    world.timeline.note("operator", `evicts ${name} by ${operation.case}`);
    world.tenures.excuse(name);
    submit(target, operation);
    return undefined;
  },
};
