import { labelOf } from "../../member/membership/edits.js";
import { Unavailable } from "../../member/unavailable.js";
import { REPAIR_PATH, type TrustReport } from "../../protocol/admin.js";
import { Finding_Outcome as Outcome } from "../../protocol/generated/integrity_pb.js";
import type { AdminMember } from "./member.js";
import { findMember, refusal } from "./members.js";
import { type Answer, failure, json, type Route } from "./route.js";

/** What `tenure repair --trust` calls. */
export function repairRoute(member: AdminMember): [string, Route] {
  return [REPAIR_PATH, { method: "POST", answer: (body) => trust(member, body.member).catch(trustRefusal) }];
}

async function trust(member: AdminMember, wanted: unknown): Promise<Answer> {
  if (typeof wanted !== "string" || wanted === "") return failure(400, "option", "member is a name or an id");
  if (!member.isLeader) throw new Unavailable("not-leader");
  const members = member.members();
  const chosen = findMember(members, wanted);
  const name = labelOf(chosen);
  if (chosen.role !== "voter")
    return failure(409, "not-voter", `${name} cannot lead, so it cannot repair the others. Promote it first`);
  if (!member.status().integrity.alarms.some(({ kind }) => kind === "no-majority" || kind === "quarantined"))
    return failure(409, "no-divergence", "no member is known to differ, so there is nothing to choose");

  const { finding, opinions } = await member.trust(chosen.id);
  if (finding.outcome !== Outcome.MAJORITY)
    return failure(
      409,
      "could-not-compare",
      `${name} took no part in the scrub. See that it runs, and try again`,
    );
  if (finding.trusted !== chosen.id && !finding.agreeing.includes(chosen.id)) {
    const majority = members.filter(({ id }) => finding.agreeing.includes(id)).map(labelOf);
    return failure(409, "majority", `${majority.join(", ")} agree, and a majority is never overruled`);
  }
  const differing = members.filter(({ id }) =>
    opinions.some((each) => each.id === id && each.hash !== finding.hash),
  );
  return json(200, { differing: differing.map(labelOf) } satisfies TrustReport);
}

function trustRefusal(error: unknown): Answer {
  if (!(error instanceof Unavailable)) return refusal(error);
  if (error.reason === "withdrawn")
    return failure(
      503,
      "rebuilding",
      "a voter is still rebuilding its state from its own files, which may settle this. See `tenure status`, and try again",
    );
  const why =
    error.reason === "overloaded"
      ? "another choice is being carried out"
      : "only the leader can do this, and this member does not lead now";
  return failure(503, error.reason, `${why}. See \`tenure status\`, and try again`);
}
