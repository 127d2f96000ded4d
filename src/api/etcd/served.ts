import type { Clock } from "../../base/clock.js";
import type { Member } from "../../member/member.js";
import type { Service } from "../service.js";
import { electionRoutes } from "./election.js";
import { healthRoutes } from "./health.js";
import { lockRoutes } from "./lock.js";

/**
 * Adds what needs no permission of its own: health, which anyone may ask, and Election and Lock, which
 * reach the member only through `core`.
 */
export function withRecipes(core: Service, member: Member, clock: Clock): Service {
  return new Map([...core, ...electionRoutes(core), ...lockRoutes(core), ...healthRoutes(member, clock)]);
}
