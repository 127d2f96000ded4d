import type { Runtime } from "../../runtime.js";
import type { Leases } from "./leases.js";
import type { Sightings } from "./sightings.js";

/** What the campaigns and followers of one client share. */
export interface Parts extends Runtime {
  readonly leases: Leases;
  readonly sightings: Sightings;
  /** Told each time that a watch is forbidden. */
  onUnwatchable(error: Error): void;
}
