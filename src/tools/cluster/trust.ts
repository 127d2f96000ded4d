import type { Target } from "../../client/engines/etcd/target.js";
import { UnavailableError, UnknownOutcomeError } from "../../client/errors.js";
import { REPAIR_PATH, type TrustReport } from "../../protocol/admin.js";
import { AdminError } from "../../protocol/admin-call.js";
import { overview } from "./overview.js";

/** The answer waits for a scrub of the whole state. */
const TRUST_MAX_MS = 10 * 60_000;

/** Has the leader take this voter's state for the right one. */
export async function trust(target: Target, member: string): Promise<TrustReport> {
  const { members } = await overview(target);
  let failure: Error = new UnavailableError(
    "the cluster has no leader, and a repair needs one. See `tenure status`",
  );
  // The leader may be reached by a given endpoint and not by the URL that it advertises. Others only refuse.
  const advertised = members.find(({ leader }) => leader)?.clientUrls;
  for (const origin of advertised ? new Set([...advertised, ...target.origins]) : []) {
    try {
      return await target.admin<TrustReport>(origin, REPAIR_PATH, {
        body: { member },
        timeoutMs: TRUST_MAX_MS,
      });
    } catch (error) {
      if (!(error instanceof AdminError)) throw error;
      if (error.kind === "unanswered")
        throw new UnknownOutcomeError(
          `${error.message}. The choice may still take effect: see \`tenure status\``,
        );
      if (!["unreachable", "not-leader"].includes(error.kind)) throw error;
      failure = error;
    }
  }
  throw failure;
}
