import { toBinary } from "@bufbuild/protobuf";
import { present } from "../../base/assert.js";
import { OptionError } from "../../base/errors.js";
import { hex } from "../../base/hex.js";
import { checkName, parsePeerUrls } from "../../base/urls.js";
import * as edits from "../../member/membership/edits.js";
import { REQUEST_TIMEOUT_MS } from "../../member/settings.js";
import type { Listed } from "../../member/status.js";
import { Unavailable } from "../../member/unavailable.js";
import { type ChangeReport, type JoinReport, type MemberReport, memberPath } from "../../protocol/admin.js";
import { ConfigurationSchema } from "../../protocol/generated/configuration_pb.js";
import type { AdminMember } from "./member.js";
import { type Answer, failure, json, type Route } from "./route.js";

type Body = Readonly<Record<string, unknown>>;

export function memberReport({ id, name, role, featureLevel, peerUrls, clientUrls }: Listed): MemberReport {
  return { name, id: hex(id), role, featureLevel, peerUrls, clientUrls };
}

/** What `tenure member` and `--join` call. */
export function memberRoutes(member: AdminMember): [string, Route][] {
  const post = (handle: (body: Body) => Promise<object>): Route => ({
    method: "POST",
    answer: (body) =>
      member.formed
        ? handle(body).then((report) => json(200, report), refusal)
        : failure(503, "no-leader", `${member.name} is not in a cluster yet. Ask a member that is`),
  });
  const on = (edit: (id: bigint) => edits.Edit): Route => post((body) => change(member, body, edit));
  return [
    [memberPath("join"), post((body) => join(member, body))],
    [memberPath("add"), post((body) => add(member, body))],
    [memberPath("remove"), on(edits.remove)],
    [memberPath("promote"), on(edits.promote)],
    [memberPath("demote"), on(edits.demote)],
  ];
}

async function join(member: AdminMember, body: Body): Promise<JoinReport> {
  const { name, version, incarnation, featureLevel, nonVoter } = body;
  checkName("name", name);
  const described =
    typeof version === "string" &&
    typeof incarnation === "string" &&
    /^[1-9a-f][0-9a-f]{0,15}$/.test(incarnation) &&
    typeof featureLevel === "number" &&
    featureLevel === featureLevel >>> 0 &&
    typeof nonVoter === "boolean";
  if (!described) {
    throw new OptionError(
      "a join needs a version, a featureLevel, an incarnation in hex and a boolean nonVoter",
    );
  }
  const peerUrls = parsePeerUrls(body.peerUrls);
  const newcomer = {
    name,
    peerUrls,
    version,
    featureLevel,
    incarnation: BigInt(`0x${incarnation}`),
    nonVoter,
  };
  const configuration = await member.change(edits.join(member.drawId(), newcomer));
  const bytes = toBinary(ConfigurationSchema, configuration);
  return { cluster: hex(member.clusterId), configuration: Buffer.from(bytes).toString("base64") };
}

async function add(member: AdminMember, { name, peerUrls, role }: Body): Promise<ChangeReport> {
  if (role !== "voter" && role !== "learner" && role !== "non-voter") {
    throw new OptionError("role is one of voter, learner and non-voter");
  }
  if (name !== undefined) checkName("name", name);
  const id = member.drawId();
  const keepPlace = edits.add(id, parsePeerUrls(peerUrls), role);
  const configuration = await member.change((current) => {
    const namesake = current.members.find((each) => each.name === name);
    if (namesake === undefined) return keepPlace(current);
    throw new edits.ChangeRefused(
      "name-taken",
      `member ${hex(namesake.id)} has the name ${name}. Choose another, or remove that member first`,
    );
  });
  const members = member.members(configuration);
  const added = present(
    members.find((each) => each.id === id),
    "an added member is in the result",
  );
  return { member: memberReport(added), members: members.map(memberReport) };
}

async function change(
  member: AdminMember,
  body: Body,
  edit: (id: bigint) => edits.Edit,
): Promise<ChangeReport> {
  if (typeof body.member !== "string" || body.member === "")
    throw new OptionError("member is a name or an id");
  await member.confirmRead();
  const target = findMember(member.members(), body.member);
  const members = member.members(await member.change(edit(target.id)));
  return {
    member: memberReport(members.find(({ id }) => id === target.id) ?? target),
    members: members.map(memberReport),
  };
}

/** By id in hex, or else by name. */
export function findMember(members: readonly Listed[], wanted: string): Listed {
  const found = members.find(({ id }) => hex(id) === wanted) ?? members.find(({ name }) => name === wanted);
  if (found) return found;
  const known = members.map(edits.labelOf).join(", ");
  throw new edits.ChangeRefused(
    "not-found",
    `there is no member ${JSON.stringify(wanted)}; there are ${known}`,
  );
}

export function refusal(error: unknown): Answer {
  if (error instanceof OptionError) return failure(400, error.kind, error.message);
  if (error instanceof edits.ChangeRefused) return failure(409, error.kind, error.message);
  if (!(error instanceof Unavailable)) throw error;
  return unavailable(error);
}

export function unavailable(error: Unavailable): Answer {
  const why =
    error.reason === "no-leader"
      ? `there was no leader for ${REQUEST_TIMEOUT_MS / 1000} s, and a change needs a quorum. See \`tenure status\``
      : `the change was not confirmed (${error.reason}), and may still take effect. See \`tenure member list\``;
  return failure(503, error.reason, why);
}
