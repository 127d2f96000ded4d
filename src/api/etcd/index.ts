import type { Member } from "../../member/member.js";
import type { Service } from "../service.js";
import { clusterRoutes } from "./cluster.js";
import { hashRoutes } from "./hash.js";
import { kvRoutes } from "./kv.js";
import { leaseRoutes } from "./lease.js";
import { maintenanceRoutes } from "./maintenance.js";
import { snapshotRoute } from "./snapshot.js";
import { watchRoute } from "./watch.js";

/** etcd's v3 API, answered by this member. */
export function etcdService(member: Member): Service {
  return new Map([
    ...kvRoutes(member),
    ...leaseRoutes(member),
    watchRoute(member),
    ...clusterRoutes(member),
    ...hashRoutes(member),
    ...maintenanceRoutes(member),
    snapshotRoute(member),
  ]);
}
