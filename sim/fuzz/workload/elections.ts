import { sleep } from "../../../src/base/clock.js";
import type { CandidateOptions, Tenure } from "../../../src/client/api.js";
import { CandidacyEndedError, TenureEndedError } from "../../../src/client/errors.js";
import type { Change, FencedWrite } from "../../check/history.js";
import { outcomeOf } from "../../check/register-call.js";
import { type Actor, think } from "./activity.js";

export const ELECTION_PREFIX = "job";
export const FENCED_PREFIX = "fenced/";
export const TTL_MAX_MS = 5000;
export const CLEANUP_MAX_MS = 1000;

/** Contends for a name for ever, through an election or through locks. `id` outlives the process. */
export async function contend(actor: Actor, name: string, id: string): Promise<void> {
  const { host, dice } = actor;
  const options = {
    id,
    ttl: dice.pick([1000, 2000, 2000, 3000, TTL_MAX_MS]),
    cleanupTimeout: CLEANUP_MAX_MS,
  };
  if (dice.chance(0.3)) return takeLocks(actor, name, options);
  const election = host.client.election(name, { ...options, replaceStale: dice.chance(0.5) });
  await election.run({
    // What a callback throws is only reported, so the work is not awaited there.
    leader: (tenure) => void work(actor, tenure),
    follower: dice.chance(0.5) ? () => {} : undefined,
  });
}

/** The writes that tenures made, as the store has them. */
export function fencedWrites(changes: readonly Change[]): FencedWrite[] {
  return changes
    .filter(({ key }) => key.startsWith(FENCED_PREFIX))
    .map(({ key, value, revision }) => ({
      name: key.slice(FENCED_PREFIX.length),
      token: BigInt(value ?? 0),
      revision,
    }));
}

async function takeLocks(actor: Actor, name: string, options: CandidateOptions): Promise<void> {
  const { host, dice } = actor;
  for (;;) {
    try {
      const tenure = await host.client[dice.pick(["lock", "lock", "tryLock"] as const)](name, options);
      if (tenure) await work(actor, tenure);
    } catch (error) {
      if (!(error instanceof CandidacyEndedError)) outcomeOf(error);
    }
    await think(actor, 500);
  }
}

/** Writes under the fence, never looking at `held` first, and in time resigns. */
async function work(actor: Actor, tenure: Tenure): Promise<void> {
  const { world, host, dice, stopping } = actor;
  const resignAtMs = host.clock.monotonicMs() + dice.magnitude(500, 40_000);
  if (dice.chance(0.3)) tenure.defer(() => sleep(host.clock, dice.between(0, 1.5 * CLEANUP_MAX_MS)));
  while (host.clock.monotonicMs() < resignAtMs) {
    try {
      if (!stopping.aborted) await tenure.kv.put(FENCED_PREFIX + tenure.name, String(tenure.token));
    } catch (error) {
      if (!(error instanceof TenureEndedError)) outcomeOf(error);
      else if (!tenure.held && tenure.signal.aborted) break;
      else world.fail("fencing", `${host.name} goes on with tenure ${tenure.token} after "${error.message}"`);
    }
    await think(actor, 800);
  }
  await tenure.release();
}
