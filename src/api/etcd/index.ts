import type { Gate } from "../auth/gate.js";
import type { Service } from "../service.js";
import { authRoutes } from "./auth.js";
import { REQUEST_LIMITS } from "./checks.js";
import { clusterRoutes } from "./cluster.js";
import { guardService } from "./guard.js";
import { hashRoutes } from "./hash.js";
import { identifyRoute } from "./identify.js";
import { kvRoutes } from "./kv.js";
import { leaseRoutes } from "./lease.js";
import { maintenanceRoutes } from "./maintenance.js";
import type { EtcdMember } from "./member.js";
import { withLibraryMethods, withRecipes } from "./served.js";
import { SlicedReads } from "./sliced-reads.js";
import { snapshotRoute } from "./snapshot.js";
import { watchRoute } from "./watch.js";
import { unlessWithdrawn } from "./withdrawn.js";

/** etcd's v3 API, answered by this member. */
export function etcdService(member: EtcdMember, gate: Gate, limits = REQUEST_LIMITS): Service {
  const reads = new SlicedReads(member);
  const core = new Map([
    ...kvRoutes(member, gate, reads, limits),
    ...leaseRoutes(member, gate, reads),
    watchRoute(member, gate),
    ...authRoutes(member, gate),
    ...clusterRoutes(member),
    ...hashRoutes(member),
    ...maintenanceRoutes(member),
    snapshotRoute(member),
    identifyRoute(member),
  ]);
  const guarded = guardService(member, gate, withRecipes(core, member, member.clock));
  return withLibraryMethods(unlessWithdrawn(member, guarded));
}
