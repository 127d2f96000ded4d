import { isDenied, wantsLogin } from "../../../client/engines/etcd/denials.js";
import { isDuplicate } from "../duplicate.js";
import type { BadEndpoint, Facts, MemberFacts } from "../facts.js";
import { foreignEndpoint, mixedVersions, noTolerance } from "../findings.js";
import type { Finding } from "../report.js";
import { counted, listOf, namesOf } from "./words.js";

export function* judgeReachability({ members, badEndpoints }: Facts): Generator<Finding> {
  yield* badEndpoints.map(judgeBadEndpoint);
  for (const { name, unreachable, denied, healthyByLeader } of members) {
    if (unreachable === undefined || denied) continue;
    yield {
      code: "unreachable",
      severity: "unknown",
      members: [name],
      message: `${name} could not be reached, so its data was not checked: ${unreachable}.`,
      next: healthyByLeader
        ? "The leader hears from it. Add an address that works from here to --endpoints."
        : "Start it. If it runs, check the way to it, or add an address that works from here to --endpoints.",
    };
  }
}

function judgeBadEndpoint(bad: BadEndpoint): Finding {
  const { endpoint, foreign, reason } = bad;
  if (isDuplicate(bad)) {
    return {
      code: "member-runs-twice",
      severity: "problem",
      members: [bad.name],
      message: `${bad.otherEndpoint} and ${endpoint} run two copies of the data directory of ${bad.name}: ${reason}.`,
      next: "Stop the copy, and take it out of every client's endpoints. Until then, each can give the same lock to a different holder.",
    };
  }
  if (foreign) return foreignEndpoint(`${endpoint} is not one of this cluster's members: ${reason}.`);
  const message = `${endpoint} could not be used: ${reason}.`;
  if (wantsLogin(reason) || isDenied(reason) || reason.startsWith("cannot log in")) {
    const next = "Give --user, or a certificate, of a user with the role root.";
    return { code: "denied", severity: "unknown", members: [], message, next };
  }
  const next =
    "Check --endpoints, and that the server runs. For etcd, name a voter: a learner does not list the members.";
  return { code: "bad-endpoint", severity: "unknown", members: [], message, next };
}

export function* judgeLeader(facts: Facts): Generator<Finding> {
  const views = facts.members.flatMap(({ name, seen }) => (seen ? [{ name, ...seen }] : []));
  const leaders = new Set(views.map(({ leader }) => leader));
  if (leaders.size > 1) {
    const said = views.map(
      ({ name, leader, term }) =>
        `${name} names ${leader ? namesOf(facts, [leader]) : "none"} in term ${term}`,
    );
    yield {
      code: "leader-disputed",
      severity: "problem",
      members: views.map(({ name }) => name),
      message: `The members do not agree on a leader: ${listOf(said)}.`,
      next: "Check the network between their peer URLs. One that names none, or has an older term, is cut off.",
    };
  }
  for (const { id, name, role } of facts.members) {
    if (role === "voter" || !leaders.has(id)) continue;
    yield {
      code: "learner-leads",
      severity: "problem",
      members: [name],
      message: `${name} leads, though it is a ${role}. The members may not agree on who votes.`,
      next: `Compare the member list on every member, then stop ${name}, so that the voters elect one of their own.`,
    };
  }
}

/** A Tenure leader knows. Of etcd, only what answers here can be counted. */
function works({ seen, healthyByLeader }: MemberFacts): boolean {
  if (!seen) return healthyByLeader === true;
  return (
    seen.leader !== null && (typeof seen.read === "string" || seen.read.denied || healthyByLeader === true)
  );
}

export function* judgeTolerance({ members, cluster }: Facts): Generator<Finding> {
  if (!members.some(({ seen }) => seen)) return;
  const voters = members.filter(({ role }) => role === "voter");
  const quorum = Math.floor(voters.length / 2) + 1;
  const failed = voters.filter((voter) => !works(voter)).map(({ name }) => name);
  const working = voters.length - failed.length;
  if (!members.some((member) => member.seen && works(member))) {
    const reached = voters.filter(({ seen }) => seen).length;
    const state = cluster === null ? "has not formed" : "serves through no member that was reached";
    yield {
      code: "no-quorum",
      severity: "problem",
      members: failed,
      message: `The cluster ${state}. It needs ${quorum} of its ${counted(voters.length, "voter")}, and ${reached} answered.`,
      next: "Start the voters that are down, and check the network between them. If most are lost for good, restore.",
    };
  } else if (failed.length > 0 && working >= quorum) {
    yield {
      code: "tolerance-lost",
      severity: "problem",
      members: failed,
      message:
        `Only ${working} of ${voters.length} voters are seen to work, so the cluster can take ` +
        `${counted(working - quorum, "more failure")}.`,
      next: `Stop no other member. Bring back ${listOf(failed)}, or replace what is lost for good.`,
    };
  } else if (failed.length > 0) {
    yield {
      code: "tolerance-unknown",
      severity: "unknown",
      members: failed,
      message: `The cluster has a leader, but only ${working} of ${voters.length} voters are seen to work from here.`,
      next: "Stop no member. Run doctor from where it can reach them all.",
    };
  } else if (voters.length < 3) yield noTolerance(voters.length);
}

function furthestIndex(members: readonly MemberFacts[]): number {
  return Math.max(...members.map(({ seen }) => seen?.early.indexMax ?? 0));
}

/** Those that at the end still lacked what another had at the start. */
export function laggards(members: readonly MemberFacts[]): MemberFacts[] {
  const target = furthestIndex(members);
  return members.filter(({ seen }) => seen && seen.late.indexMin < target);
}

export function* judgeLag({ members }: Facts): Generator<Finding> {
  const target = furthestIndex(members);
  for (const { name, seen } of laggards(members)) {
    if (!seen) continue;
    const moving = seen.late.indexMin > seen.early.indexMin;
    yield {
      code: "lagging",
      severity: "problem",
      members: [name],
      message:
        `${name} is at least ${counted(target - seen.late.indexMin, "entry", "entries")} behind, and ` +
        `${moving ? "is catching up" : "did not advance while doctor waited"}. That is lag, not different data.`,
      next: "If it has just started, wait. Otherwise check its disk, its CPU and its link to the leader.",
    };
  }
}

export function* judgeVersions({ members }: Facts): Generator<Finding> {
  const versions = members.map(({ name, seen }) => ({ name, version: seen?.version }));
  yield* mixedVersions("members", versions, "Finish the upgrade, one member at a time.");
}
