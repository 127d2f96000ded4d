import { LibraryMethods } from "../../protocol/generated/library_codec.js";
import { IdentifyRequestSchema } from "../../protocol/generated/library_pb.js";
import type { UnaryMethod } from "../service.js";
import { toGrpcError } from "./errors.js";
import type { EtcdMember } from "./member.js";
import { decode, type Route } from "./method.js";

/** Lets the library tell whether this is still the store that it has been talking to. */
export function identifyRoute(member: EtcdMember): Route {
  const { path, output } = LibraryMethods.identify;
  const call: UnaryMethod["call"] = async (bytes) => {
    const seen = Number(decode(IdentifyRequestSchema, bytes).revision);
    await member.confirmRead().catch((error) => Promise.reject(toGrpcError(error)));
    return () => {
      const { clusterId: cluster, id, run, state } = member;
      const foreign = seen > state.history.revision || state.history.jumps.skippedRevision(seen);
      return output.encode({ cluster, member: id, run, revision: state.revision, foreign });
    };
  };
  return [path, { kind: "unary", call }];
}
