import type { Target } from "../../client/engines/etcd/target.js";
import { INSPECT_HEADER } from "../../protocol/inspect.js";
import { gather } from "./etcd/gather.js";
import { withSession } from "./etcd/session.js";
import { judge } from "./judge/index.js";
import type { Report } from "./report.js";

/** Examines a Tenure or etcd cluster, and writes nothing. What is not learnt in time is reported as unknown. */
export async function examine(target: Target, timeoutMs: number): Promise<Report> {
  return judge(
    await withSession(inspecting(target), timeoutMs, (session) => gather(session, target.origins)),
  );
}

/** Members in dispute serve no client, and that is when their keys must be compared. */
function inspecting(target: Target): Target {
  return {
    ...target,
    dial(origin, options) {
      const connection = target.dial(origin, options);
      return {
        call: (path, request, listener, metadata) =>
          connection.call(path, request, listener, { ...metadata, [INSPECT_HEADER]: "true" }),
        stream: (...parameters) => connection.stream(...parameters),
        close: () => connection.close(),
      };
    },
  };
}
