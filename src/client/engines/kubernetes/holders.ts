import type { Holder } from "../../api.js";
import type { Following } from "../../engine.js";
import { UnavailableError } from "../../errors.js";
import { Scope } from "../../signals.js";
import type { Parts } from "./parts.js";
import { leaderOf } from "./sightings.js";
import { Tracker } from "./tracker.js";

export async function* holders(
  parts: Parts,
  name: string,
  { signal, onStale }: Following,
): AsyncGenerator<Holder | undefined> {
  const scope = new Scope(signal);
  const tracker = new Tracker(parts, name, scope);
  let stale = false;
  /** A renewal that was held up on its way may still land, but its tenure never comes back. */
  let lapsedToken: bigint | undefined;
  try {
    for (;;) {
      const sighting = await tracker.next().catch((error) => {
        if (!(error instanceof UnavailableError)) throw error;
        if (!stale) onStale?.(error);
      });
      stale = !sighting;
      if (!sighting) continue;
      const leader = leaderOf(sighting);
      if (sighting.lapsed) lapsedToken = sighting.record?.claim?.begun ? sighting.holder?.token : undefined;
      yield leader?.token === lapsedToken ? undefined : leader;
    }
  } finally {
    scope.abort();
  }
}
