import type { Holder } from "../../api.js";
import type { Following } from "../../engine.js";
import { UnavailableError } from "../../errors.js";
import { Scope } from "../../signals.js";
import { leaderOf } from "./observations.js";
import type { Services } from "./services.js";
import { Tracker } from "./tracker.js";

export async function* holders(
  services: Services,
  name: string,
  { signal, onStale }: Following,
): AsyncGenerator<Holder | undefined> {
  const scope = new Scope(signal);
  const tracker = new Tracker(services, name, scope);
  let stale = false;
  /** A renewal that was held up on its way may still land, but its tenure never comes back. */
  let lapsedToken: bigint | undefined;
  try {
    for (;;) {
      const observation = await tracker.next().catch((error) => {
        if (!(error instanceof UnavailableError)) throw error;
        if (!stale) onStale?.(error);
      });
      stale = !observation;
      if (!observation) continue;
      const leader = leaderOf(observation);
      if (observation.lapsed)
        lapsedToken = observation.record?.claim?.begun ? observation.holder?.token : undefined;
      yield leader?.token === lapsedToken ? undefined : leader;
    }
  } finally {
    scope.abort();
  }
}
