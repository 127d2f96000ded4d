import type { Measure } from "../measure.js";
import { BACKUP } from "./backup.js";
import { BURST } from "./burst.js";
import { COMMAND } from "./command.js";
import { FLEETS } from "./curator.js";
import { DISTANCES } from "./distance.js";
import { ELECTIONS } from "./elections.js";
import { FOOTPRINT } from "./footprint.js";
import { GAPS } from "./gap.js";
import { GROWTH_KEYS } from "./growth-keys.js";
import { GROWTH_LEASES } from "./growth-leases.js";
import { GROWTH_WATCHERS } from "./growth-watchers.js";
import { HAND_OVERS } from "./hand-over.js";
import { IDLE } from "./idle.js";
import { CHECKS, REPAIR } from "./integrity.js";
import { JOIN } from "./join.js";
import { LEASE } from "./lease.js";
import { LIBRARY } from "./library.js";
import { OVERLOADS } from "./overload.js";
import { SATURATION } from "./saturation.js";
import { SECURE } from "./secure.js";
import { THROUGHPUTS } from "./throughput.js";
import { WATCHERS } from "./watchers.js";

export const MEASURES: readonly Measure[] = [
  ...THROUGHPUTS,
  ...SECURE,
  LIBRARY,
  BURST,
  HAND_OVERS,
  WATCHERS,
  IDLE,
  FOOTPRINT,
  GROWTH_KEYS,
  GROWTH_LEASES,
  GROWTH_WATCHERS,
  COMMAND,
  ...GAPS,
  LEASE,
  JOIN,
  BACKUP,
  ...FLEETS,
  ...ELECTIONS,
  SATURATION,
  ...OVERLOADS,
  ...DISTANCES,
  CHECKS,
  REPAIR,
];
