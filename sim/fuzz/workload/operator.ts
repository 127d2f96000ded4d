// Requests that the client library never makes. They go straight to a member.
import { create } from "@bufbuild/protobuf";
import { randomId } from "../../../src/base/random.js";
import { GrantLeaseSchema } from "../../../src/protocol/generated/command_pb.js";
import { CompactionRequestSchema, PutRequestSchema } from "../../../src/protocol/generated/etcd_pb.js";
import type { Operation } from "../../../src/state/operation.js";
import { Refusal } from "../../../src/state/refusal.js";
import type { Machine } from "../../machine.js";
import type { Dice } from "../../random.js";
import type { World } from "../../world.js";
import { ignoreUnavailable } from "../faults/machines.js";
import { TTL_MAX_MS } from "./elections.js";

/** Three of these make a snapshot of two chunks, and with their history of more than a transfer's window. */
const BALLAST_BYTES = 140 * 1024;
const BALLAST_KEYS = 8;

/** Sends a write and does not wait for its outcome. */
export function submit({ run }: Machine, operation: Operation): void {
  run?.clock.deliver(() => {
    run.member.write(operation).catch((error) => error instanceof Refusal || ignoreUnavailable(error));
  });
}

/** Grants leases that are renewed at the last moment or never, compacts, and in some seeds stores large values. */
export function operate(world: World, dice: Dice, stopping: AbortSignal): void {
  const every = (maxMs: number, action: () => void): void => {
    world.time.after(dice.between(0, maxMs), () => {
      if (stopping.aborted) return;
      action();
      every(maxMs, action);
    });
  };
  const anywhere = (operation: Operation): void => submit(dice.pick(world.machines), operation);

  every(4000, () => {
    const [id, ttlSeconds] = [randomId(dice.random), dice.integer(1, TTL_MAX_MS / 1000)];
    anywhere({ case: "grantLease", value: create(GrantLeaseSchema, { id, ttlSeconds: BigInt(ttlSeconds) }) });
    // Two keys, so that its end is one revision with two changes.
    for (const key of [`leased/${id}/1`, `leased/${id}/2`]) {
      const value = create(PutRequestSchema, { key: Buffer.from(key), lease: id });
      world.time.after(200, () => anywhere({ case: "put", value }));
    }
    if (dice.chance(0.4)) return;
    world.time.after(ttlSeconds * 1000 + dice.between(-50, 100), () => {
      const { run } = dice.pick(world.machines);
      if (!stopping.aborted) run?.clock.deliver(() => void run.member.renew(id).catch(ignoreUnavailable));
    });
  });

  every(30_000, () => {
    anywhere({
      case: "compact",
      value: create(CompactionRequestSchema, { revision: world.ledger.state.revision }),
    });
  });

  if (!dice.chance(0.15)) return;
  let count = 0;
  every(3000, () => {
    const key = Buffer.from(`ballast/${count++ % BALLAST_KEYS}`);
    anywhere({
      case: "put",
      value: create(PutRequestSchema, { key, value: Buffer.alloc(BALLAST_BYTES, `${count},`) }),
    });
  });
}
