import { Unavailable } from "../../member/unavailable.js";
import type { Access } from "../../state/auth/access.js";
import { Refusal } from "../../state/refusal.js";
import type { TokenIssuer } from "../auth/authenticator.js";
import { ANY_USER, type Credentials, ROOT_ONLY } from "../auth/authorized-call.js";
import { BASIC, credentialsIn, textIn } from "../auth/credentials.js";
import { LEVELS, type Level } from "../auth/permissions.js";
import type { ApiMember } from "../member.js";
import type { Metadata } from "../service.js";
import { unavailable } from "./members.js";
import { type Answer, failure, type Route } from "./route.js";

export const TOO_MANY_LOGINS = "too many logins have failed or are waiting. Try again in a few seconds";

/** Puts every route behind the permission that is declared for it. */
export function guardRoutes(
  member: ApiMember,
  authenticator: TokenIssuer,
  routes: ReadonlyMap<string, Route>,
): Map<string, Route> {
  const guard = (level: Level | undefined, route: Route): Route => ({
    ...route,
    answer: async (body, metadata = {}) => {
      const verdict = await judge(member, authenticator, level, metadata);
      return verdict && "status" in verdict ? verdict : route.answer(body, metadata, verdict);
    },
  });
  return new Map([...routes].map(([path, route]) => [path, guard(LEVELS.get(path), route)]));
}

/** An answer is a refusal. */
async function judge(
  member: ApiMember,
  authenticator: TokenIssuer,
  level: Level | undefined,
  metadata: Metadata,
): Promise<Answer | Access | undefined> {
  if (level === "anyone") return undefined;
  if (level !== "user" && level !== "root" && level !== "root-now")
    return failure(403, "forbidden", "no permission is declared for this route, so nobody may call it");
  if (level === "root-now" && !member.formed)
    return failure(503, "no-leader", `${member.name} is not in a cluster yet. Ask a member that is`);
  // It holds nothing of any cluster, and its status says what it waits for.
  if (level === "user" && !member.formed && !member.state.auth.enabled) return undefined;
  const need = level === "user" ? ANY_USER : ROOT_ONLY;
  let user = "";
  try {
    if (level === "root-now") await member.confirmRead();
    const credentials = await credentialsOf(member, authenticator, metadata);
    if (credentials === undefined)
      return failure(401, "unauthenticated", "the user or the password is wrong");
    const authorized = authenticator.authenticate(credentials);
    // With no quorum, an operator is better served by what this member knows than by "try later".
    await authorized.catchUpFor(need)?.catch((error) => {
      if (!(error instanceof Unavailable)) throw error;
    });
    user = authorized.actor.user;
    return member.state.auth.accessOf(authorized.check(need));
  } catch (error) {
    if (member.authUnknown && (error instanceof Refusal || error instanceof Unavailable))
      return unready(member);
    if (error instanceof Refusal) return denial(error, user, member.state.auth.user(user) !== undefined);
    if (!(error instanceof Unavailable)) throw error;
    if (error.reason !== "overloaded") return unavailable(error);
    return failure(503, error.reason, TOO_MANY_LOGINS);
  }
}

/** A password is as good as a token here, so that `curl -u` works. Undefined if it is wrong. */
async function credentialsOf(
  member: ApiMember,
  authenticator: TokenIssuer,
  metadata: Metadata,
): Promise<Credentials | undefined> {
  const credentials = credentialsIn(metadata);
  const [, encoded] = BASIC.exec(credentials.token ?? "") ?? [];
  if (encoded === undefined) return credentials;
  if (!member.state.auth.enabled && !member.authUnknown) return {};
  const [user = "", ...rest] = Buffer.from(encoded, "base64").toString().split(":");
  const result = await authenticator.logIn({
    user,
    password: rest.join(":"),
    address: textIn(metadata, ":client-address"),
  });
  if (result === "wrong") return undefined;
  return result === "auth-off" ? {} : result;
}

/** It tells no more than /health does. */
function unready(member: ApiMember): Answer {
  const [problem = "it has not caught up"] = member.status().problems;
  const why = `${member.name} does not know the cluster's users yet, so ask another member: ${problem}`;
  return failure(503, member.withdrawn ? "withdrawn" : "no-leader", why);
}

function denial({ reason }: Refusal, user: string, exists: boolean): Answer {
  if (reason === "permission-denied") {
    const name = JSON.stringify(user);
    const why = exists
      ? `user ${name} may not do this; it needs the role root`
      : `the client certificate names the user ${name}, and there is none; see \`tenure user add\``;
    return failure(403, "forbidden", why);
  }
  const why =
    reason === "anonymous"
      ? "auth is on, so give a user and password (--user)"
      : "the token is no longer valid";
  return failure(401, "unauthenticated", why);
}
