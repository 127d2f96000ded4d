import { create } from "@bufbuild/protobuf";
import {
  AlarmType,
  Maintenance,
  MoveLeaderResponseSchema,
  type StatusResponse,
  StatusResponseSchema,
} from "../../protocol/generated/etcd_pb.js";
import { alarmRoute, alarmsOf } from "./alarms.js";
import { isLearner } from "./cluster.js";
import type { EtcdMember } from "./member.js";
import { type Route, unary } from "./method.js";
import { ETCD_VERSION } from "./version.js";

export function maintenanceRoutes(member: EtcdMember): Route[] {
  return [
    unary(member, Maintenance.method.status, async () => () => status(member)),

    alarmRoute(member),

    unary(member, Maintenance.method.moveLeader, async ({ targetID }) => {
      await member.moveLeader(targetID);
      return () => create(MoveLeaderResponseSchema);
    }),
  ];
}

function status(member: EtcdMember): StatusResponse {
  const { leader, term, commitIndex, appliedIndex, problems } = member.status();
  // There is no free space to win back, so the two sizes are one.
  const size = BigInt(member.state.liveBytes + member.state.historyBytes);
  return create(StatusResponseSchema, {
    version: ETCD_VERSION,
    dbSize: size,
    dbSizeInUse: size,
    leader,
    raftTerm: BigInt(term),
    raftIndex: BigInt(commitIndex),
    raftAppliedIndex: BigInt(appliedIndex),
    // Alarms are in etcd's words, which tools match on.
    errors: [
      ...problems,
      ...alarmsOf(member).map(({ memberID, alarm }) => `memberID:${memberID} alarm:${AlarmType[alarm]} `),
    ],
    isLearner: member.members().some((each) => each.id === member.id && isLearner(each)),
  });
}
