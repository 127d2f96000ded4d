// What a supervisor asks. docs/operations.md says what each answer means.
import type { Member } from "../../member/member.js";
import { Unavailable } from "../../member/unavailable.js";
import { type Answer, json, type Route } from "./route.js";

/** The strings are etcd's. */
export function verdict(reason?: string): Answer {
  return reason === undefined ? json(200, { health: "true" }) : json(503, { health: "false", reason });
}

export function probeRoutes(member: Member): [string, Route][] {
  return [
    ["/health", { method: "GET", answer: async () => verdict(await whyUnhealthy(member)) }],
    ["/readyz", { method: "GET", answer: async () => verdict(await whyUnready(member)) }],
    // A restart mends nothing that a member which still answers can have, and costs the quorum a vote.
    ["/livez", { method: "GET", answer: () => verdict() }],
  ];
}

/** Healthy means that a linearizable read works here now, so the member has caught up. */
async function whyUnhealthy(member: Member): Promise<string | undefined> {
  const [problem] = member.status().problems;
  try {
    if (problem === undefined) await member.confirmRead();
    return problem;
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    return `a linearizable read failed: ${error.reason}`;
  }
}

/** Whoever waits for readiness goes on to stop the next member, and a learner cannot stand in for that one. */
async function whyUnready(member: Member): Promise<string | undefined> {
  const reason = await whyUnhealthy(member);
  const learner = member.members().some(({ id, role }) => id === member.id && role === "learner");
  return reason ?? (learner ? "this member is a learner, and has no vote yet" : undefined);
}
