import { create } from "@bufbuild/protobuf";
import { GrpcError, Status } from "../../net/grpc.js";
import {
  AlarmRequest_AlarmAction as Action,
  type AlarmMember,
  AlarmMemberSchema,
  AlarmResponseSchema,
  AlarmType,
  Maintenance,
} from "../../protocol/generated/etcd_pb.js";
import type { EtcdMember } from "./member.js";
import { type Route, unary } from "./method.js";

/** The cluster's alarms in etcd's two kinds. */
export function alarmsOf(member: EtcdMember): AlarmMember[] {
  const alarms = new Map<string, AlarmMember>();
  for (const { member: id, kind } of member.status().integrity.alarms) {
    const alarm = kind === "no-space" ? AlarmType.NOSPACE : AlarmType.CORRUPT;
    alarms.set(`${id} ${alarm}`, create(AlarmMemberSchema, { memberID: BigInt(`0x${id}`), alarm }));
  }
  return [...alarms.values()];
}

export function alarmRoute(member: EtcdMember): Route {
  return unary(member, Maintenance.method.alarm, async ({ action, memberID, alarm }) => {
    const find = (): AlarmMember[] =>
      alarmsOf(member).filter(
        (each) =>
          (action === Action.GET && alarm === AlarmType.NONE) ||
          (each.alarm === alarm && (action === Action.GET || each.memberID === memberID)),
      );
    if (action !== Action.GET && action !== Action.DEACTIVATE)
      throw new GrpcError(Status.UNIMPLEMENTED, "tenure: only a member raises its own alarms");
    let alarms = find();
    if (action === Action.DEACTIVATE && alarms.length > 0) {
      if (alarm === AlarmType.CORRUPT) await member.disarm(memberID);
      // The answer lists what was disarmed, and an alarm whose cause remains was not.
      if (find().length > 0) alarms = [];
    }
    return () => create(AlarmResponseSchema, { alarms });
  });
}
