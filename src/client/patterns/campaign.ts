// The steps from asking for a name to holding it, which are the same on every engine.
import { mark } from "../../base/coverage.js";
import type { Context } from "../context.js";
import type { AcquireOptions, Claim, HeldClaim } from "../engine.js";
import { CandidacyEndedError } from "../errors.js";
import { type Lease, LeaseEndedError } from "../lease.js";
import { acquirePermit, type Signal, scoped, settlesWithin } from "../signals.js";
import { type Acquisition, TenureController } from "../tenure.js";
import type { Candidate } from "./candidate.js";

/** How long letting go waits for the server. The engine may keep trying afterwards. */
const RELEASE_WAIT_MS = 2000;

export interface Campaign extends Candidate {
  readonly wait: boolean;
  readonly onWait?: AcquireOptions["onWait"];
  /** Ends the campaign, but not a tenure. */
  readonly signal: Signal;
}

/**
 * Campaigns once, and resolves to `undefined` if it would have to wait and may not. `announce` is called in the
 * same step as the last look at the clock, so that nobody is told of a tenure that is already over.
 */
export async function contend<T>(
  context: Context,
  campaign: Campaign,
  report: (error: unknown) => void,
  announce: (controller: TenureController) => T | Promise<T>,
): Promise<T | undefined> {
  const { joining } = context;
  const { name, wait, signal } = campaign;
  signal.throwIfAborted();
  if (wait && !joining.tryAcquire()) await acquirePermit(joining, signal);
  let hasPermit = wait;
  const joined = (): void => {
    if (hasPermit) joining.release();
    hasPermit = false;
  };
  const acquired = await acquire(context, campaign, joined).finally(joined);
  if (acquired === undefined) return undefined;
  const { key, lease } = acquired;
  const { ending } = lease;
  if (ending === undefined && !signal.aborted)
    return announce(new TenureController(context, campaign, acquired, report));

  mark("client: a win came too late");
  await abandon(lease, acquired.release);
  throw ending && !signal.aborted ? new CandidacyEndedError({ name, key }, ending) : signal.reason;
}

/** Takes a lease and puts one claim on it. Unless that comes to hold the name, it leaves neither behind. */
async function acquire(
  { engine, clock }: Context,
  campaign: Campaign,
  onJoined: () => void,
): Promise<Acquisition | undefined> {
  const { name, wait, replaceStale, signal } = campaign;
  // Polling must not write: its short-lived claims would make a free lock look taken to others.
  if (!wait && !replaceStale && engine.separateLeases && (await engine.holder(name, signal)))
    return undefined;
  const grant = await engine.grant(campaign);
  const claim = grant.claim(campaign);
  const { key } = claim;
  const release = async (): Promise<void> => {
    await settlesWithin(clock, RELEASE_WAIT_MS, grant.revoke());
  };
  let held: HeldClaim | undefined;
  try {
    held = await scoped([signal, grant.lease?.signal], (scope) => queue(claim, campaign, onJoined, scope));
    return held && { key, token: held.token, lease: held.lease, store: held.store, release };
  } catch (error) {
    if (!(error instanceof LeaseEndedError)) throw error;
    mark("client: a waiter lost its place");
    throw new CandidacyEndedError({ name, key }, error.ending);
  } finally {
    if (!held) await abandon(grant.lease, release);
  }
}

async function queue(
  claim: Claim,
  { wait, replaceStale, onWait }: Campaign,
  onJoined: () => void,
  signal: Signal,
): Promise<HeldClaim | undefined> {
  await claim.join?.(signal);
  onJoined();
  if (replaceStale) await claim.evictStale(signal);
  let told = false;
  const tellOnce: typeof onWait = (holder) => {
    if (!told) onWait?.(holder);
    told = true;
  };
  return claim.acquire({ wait, onWait: onWait && tellOnce, signal });
}

function abandon(lease: Lease | undefined, release: () => Promise<void>): Promise<void> {
  lease?.end({ kind: "released", detail: "its campaign was over" });
  return release();
}
