import type { Authenticator } from "../auth/authenticator.js";
import type { Service } from "../service.js";
import { authRoutes } from "./auth.js";
import { awaitTurnRoute } from "./await-turn.js";
import { batchRoute } from "./batch.js";
import { REQUEST_LIMITS } from "./checks.js";
import { clusterRoutes } from "./cluster.js";
import { electionRoutes } from "./election.js";
import { guardService } from "./guard.js";
import { hashRoutes } from "./hash.js";
import { healthRoutes } from "./health.js";
import { identifyRoute } from "./identify.js";
import { kvRoutes } from "./kv.js";
import { leaseRoutes } from "./lease.js";
import { lockRoutes } from "./lock.js";
import { maintenanceRoutes } from "./maintenance.js";
import type { EtcdMember } from "./member.js";
import { SlicedReads } from "./sliced-reads.js";
import { snapshotRoute } from "./snapshot.js";
import { watchRoute } from "./watch.js";
import { unlessWithdrawn } from "./withdrawn.js";

/** etcd's v3 API, answered by this member. */
export function etcdService(
  member: EtcdMember,
  authenticator: Authenticator,
  limits = REQUEST_LIMITS,
): Service {
  const reads = new SlicedReads(member);
  const core = new Map([
    ...kvRoutes(member, authenticator, reads, limits),
    ...leaseRoutes(member, authenticator, reads),
    watchRoute(member, authenticator),
    ...authRoutes(member, authenticator),
    ...clusterRoutes(member),
    ...hashRoutes(member),
    ...maintenanceRoutes(member),
    snapshotRoute(member),
    identifyRoute(member),
  ]);
  // Election and Lock need no permission of their own, as they reach the member only through `core`.
  const all = new Map([...core, ...electionRoutes(core), ...lockRoutes(core), ...healthRoutes(member)]);
  return withLibraryMethods(unlessWithdrawn(member, guardService(member, authenticator, all)));
}

/** The library's own methods call the finished service, so whatever guards a call guards it in them. */
export function withLibraryMethods(service: Service): Service {
  return new Map([...service, batchRoute(service), awaitTurnRoute(service)]);
}
