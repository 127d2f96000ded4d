// What a supervisor asks. docs/operations.md says what each answer means. Names and forms are etcd's.

import { Unavailable } from "../../member/unavailable.js";
import type { ApiMember } from "../member.js";
import { type Answer, json, type Route } from "./route.js";

/** Gives why it fails, or nothing. */
type Check = () => string | undefined | Promise<string | undefined>;

type Readiness = Record<"data_corruption" | "serializable_read" | "linearizable_read" | "non_learner", Check>;

export function probeRoutes(member: ApiMember): [string, Route][] {
  const whyWithdrawn: Check = () =>
    member.withdrawn ? (member.status().problems[0] ?? "this member's data is in doubt") : undefined;
  return routesOf({
    data_corruption: whyWithdrawn,
    serializable_read: whyWithdrawn,
    linearizable_read: () => whyUnhealthy(member),
    // Whoever waits for readiness goes on to stop the next member, and a learner cannot stand in for that one.
    non_learner: () =>
      member.members().some(({ id, role }) => id === member.id && role === "learner")
        ? "this member is a learner, and has no vote yet"
        : undefined,
  });
}

/** For the time before there is a member. */
export function recoveryProbeRoutes(reason: string): [string, Route][] {
  const fails: Check = () => reason;
  return routesOf({
    data_corruption: fails,
    serializable_read: fails,
    linearizable_read: fails,
    non_learner: fails,
  });
}

/** Splits `/readyz/CHECK?exclude=A&exclude=B` into the path of its route and what that route is given. */
export function probeRequestOf(url: string): { path: string; query: Record<string, unknown> } | undefined {
  const [, path, check, search] = /^(\/health(?!\/)|\/livez|\/readyz)(?:\/([^?]*))?(\?.*)?$/.exec(url) ?? [];
  if (path === undefined) return undefined;
  const given = new URLSearchParams(search);
  const serializable = given.get("serializable") === "true";
  return {
    path,
    query: { check, serializable, verbose: given.has("verbose"), exclude: given.getAll("exclude") },
  };
}

function routesOf(readiness: Readiness): [string, Route][] {
  const health: Route["answer"] = async ({ serializable }) => {
    // Older manifests for etcd ask so to learn that a member is alive, and restart one that says no.
    const reason = serializable ? undefined : await readiness.linearizable_read();
    return reason === undefined ? json(200, { health: "true" }) : json(503, { health: "false", reason });
  };
  return [
    ["/health", { method: "GET", answer: health }],
    ["/readyz", checkRoute(Object.entries(readiness))],
    // A restart mends nothing that a member which still answers can have, and costs the quorum a vote.
    ["/livez", checkRoute([["serializable_read", () => undefined]])],
  ];
}

function checkRoute(checks: readonly [string, Check][]): Route {
  const answer: Route["answer"] = async ({ check, verbose, exclude }) => {
    const chosen = checks.filter(([name]) =>
      check === undefined ? !(Array.isArray(exclude) && exclude.includes(name)) : name === check,
    );
    if (check !== undefined && chosen.length === 0)
      return text(404, `no such check; there are ${checks.map(([name]) => name).join(", ")}\n`);
    const results = await Promise.all(chosen.map(async ([name, run]) => ({ name, reason: await run() })));
    const lines = results
      .map(({ name, reason }) =>
        reason === undefined ? `[+]${name} ok\n` : `[-]${name} failed: ${reason}\n`,
      )
      .join("");
    if (results.some(({ reason }) => reason !== undefined)) return text(503, `${lines}\n`);
    return text(200, `${verbose ? lines : ""}ok\n`);
  };
  return { method: "GET", answer };
}

function text(status: number, body: string): Answer {
  return { status, contentType: "text/plain; charset=utf-8", body };
}

/** Healthy means that a linearizable read works here now, so the member has caught up. */
async function whyUnhealthy(member: ApiMember): Promise<string | undefined> {
  const [problem] = member.status().problems;
  try {
    if (problem === undefined) await member.confirmRead();
    return problem;
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    return `a linearizable read failed: ${error.reason}`;
  }
}
