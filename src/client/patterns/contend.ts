import { mark } from "../../base/coverage.js";
import type { Context } from "../context.js";
import type { Campaign } from "../engine.js";
import { CandidacyEndedError } from "../errors.js";
import { Hold } from "../tenure.js";
import type { Candidate } from "./candidate.js";

/**
 * Campaigns once. `announce` is called with the win in the same step as the last look at the clock,
 * so that nobody is told of a tenure that is already over.
 */
export async function contend<T>(
  context: Context,
  campaign: Candidate & Campaign,
  report: (error: unknown) => void,
  announce: (hold: Hold) => T | Promise<T>,
): Promise<T | undefined> {
  const { name, signal } = campaign;
  signal.throwIfAborted();
  const win = await context.engine.campaign(campaign);
  if (win === undefined) return undefined;
  const { key, lease } = win;
  const { ending } = lease;
  if (ending === undefined && !signal.aborted) return announce(new Hold(context, campaign, win, report));

  mark("client: a win came too late");
  lease.end({ kind: "released", detail: "its campaign was over", revision: lease.revision });
  await win.release();
  throw ending && !signal.aborted ? new CandidacyEndedError({ name, key }, ending) : signal.reason;
}
