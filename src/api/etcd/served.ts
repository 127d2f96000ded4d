import type { Clock } from "../../base/clock.js";
import type { Service } from "../service.js";
import { awaitTurnRoute } from "./await-turn.js";
import { batchRoute } from "./batch.js";
import { electionRoutes } from "./election.js";
import { healthRoutes } from "./health.js";
import { lockRoutes } from "./lock.js";
import type { EtcdMember } from "./member.js";

/**
 * Adds what needs no permission of its own: health, which anyone may ask, and Election and Lock, which
 * reach the member only through `core`.
 */
export function withRecipes(core: Service, member: EtcdMember, clock: Clock): Service {
  return new Map([...core, ...electionRoutes(core), ...lockRoutes(core), ...healthRoutes(member, clock)]);
}

/** Adds the library's short cuts. They call the finished service, so whatever guards a call guards it in them. */
export function withLibraryMethods(service: Service): Service {
  return new Map([...service, batchRoute(service), awaitTurnRoute(service)]);
}
