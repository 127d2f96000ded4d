import { create } from "@bufbuild/protobuf";
import { OptionError } from "../../base/errors.js";
import { parsePeerUrls } from "../../base/urls.js";
import { add, type Edit, move, promoteLearner, remove } from "../../member/membership/edits.js";
import type { Listed } from "../../member/status.js";
import { etcdError } from "../../protocol/etcd-errors.js";
import { Cluster, type Member as ListedMember, MemberSchema } from "../../protocol/generated/etcd_pb.js";
import type { EtcdMember } from "./member.js";
import { type Route, unary } from "./method.js";

/** etcd's API has two roles. One that was added as a voter shows as one, though it counts only once caught up. */
export function isLearner({ role, pendingVoter }: Listed): boolean {
  return role !== "voter" && !pendingVoter;
}

export function clusterRoutes(member: EtcdMember): Route[] {
  const { memberList, memberAdd, memberRemove, memberUpdate, memberPromote } = Cluster.method;
  const change = async (edit: Edit): Promise<ListedMember[]> =>
    member.members(await member.change(edit)).map(toEtcd);
  return [
    unary(member, memberList, async ({ linearizable }) => {
      if (linearizable) await member.confirmRead();
      return () => create(memberList.output, { members: member.members().map(toEtcd) });
    }),

    unary(member, memberAdd, async ({ peerURLs, isLearner }) => {
      const id = member.drawId();
      const members = await change(add(id, urlsOf(peerURLs), isLearner ? "learner" : "voter"));
      return () => create(memberAdd.output, { member: members.find(({ ID }) => ID === id), members });
    }),

    unary(member, memberRemove, async ({ ID }) => {
      const members = await change(remove(ID));
      return () => create(memberRemove.output, { members });
    }),

    unary(member, memberUpdate, async ({ ID, peerURLs }) => {
      const members = await change(move(ID, urlsOf(peerURLs)));
      return () => create(memberUpdate.output, { members });
    }),

    unary(member, memberPromote, async ({ ID }) => {
      const members = await change(promoteLearner(ID));
      return () => create(memberPromote.output, { members });
    }),
  ];
}

function toEtcd(listed: Listed): ListedMember {
  const { id, name, peerUrls, clientUrls } = listed;
  return create(MemberSchema, {
    ID: id,
    name,
    peerURLs: [...peerUrls],
    clientURLs: [...clientUrls],
    isLearner: isLearner(listed),
  });
}

function urlsOf(given: readonly string[]): string[] {
  try {
    return parsePeerUrls(given);
  } catch (error) {
    throw error instanceof OptionError ? etcdError("memberUrlsInvalid") : error;
  }
}
