import type { Runtime } from "../../runtime.js";
import type { Leases } from "./leases.js";
import type { Observations } from "./observations.js";

/** What the campaigns and followers of one client share. */
export interface Services extends Runtime {
  readonly leases: Leases;
  readonly observations: Observations;
  /** Told each time that a watch is forbidden. */
  onUnwatchable(error: Error): void;
}
