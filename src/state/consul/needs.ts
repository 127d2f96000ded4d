// What each change needs while auth is on. A permission on a name covers that name in both APIs.
import { type Change, type Session, type Step, Verb } from "../../protocol/generated/consul_pb.js";
import type { Access } from "../auth/access.js";
import { Refusal } from "../refusal.js";
import { toText } from "../text.js";
import { writes } from "./steps.js";
import type { TablesView } from "./tables.js";
import { spanOfKey, spanOfPrefix } from "./tree.js";

/** Throws a Refusal unless the access is enough. */
export function requireForChange(tables: TablesView, access: Access, { change }: Change): void {
  if (change.case === "transaction") requireForSteps(tables, access, change.value.steps);
  else if (change.case === "destroySession" || change.case === "renewSession")
    requireSession(tables, access, change.value);
  else if (change.case !== "createSession") access.requireRoot();
}

export function requireForSteps(tables: TablesView, access: Access, steps: readonly Step[]): void {
  for (const step of steps) {
    // Its answer is filtered instead.
    if (step.verb === Verb.GET_TREE) continue;
    const spanOf = step.verb === Verb.DELETE_TREE ? spanOfPrefix : spanOfKey;
    access.require(writes(step) ? "write" : "read", spanOf(toText(step.key)));
    if (step.verb === Verb.LOCK) requireSession(tables, access, step.session);
  }
}

/** A session is its maker's. One from before auth was on is, like a lease, for whoever may write its keys. */
export function ownsSession(tables: TablesView, access: Access, { id, user }: Session): boolean {
  if (access.root || user !== "") return access.root || user === access.user;
  return tables.ownedBy(id).every((key) => access.may("write", spanOfKey(key)));
}

export function requireSession(tables: TablesView, access: Access, id: string): void {
  const session = tables.sessions.get(id);
  if (session && !ownsSession(tables, access, session)) throw new Refusal("permission-denied");
}
