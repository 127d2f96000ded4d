import type { Target } from "../../client/engines/etcd/target.js";
import { UnknownOutcomeError } from "../../client/errors.js";
import {
  type AddRequest,
  type ChangeReport,
  type MemberRequest,
  memberPath,
  STATUS_PATH,
} from "../../protocol/admin.js";
import { AdminError } from "../../protocol/admin-call.js";
import { noneAnswered } from "./overview.js";

/** Longer than a member takes to give up by itself, so that its reason is heard. */
const CHANGE_MAX_MS = 12_000;
const PROBE_MAX_MS = 2000;

/** Makes one change through the first endpoint that serves. One that may have been made is never sent again. */
export async function changeMember(
  { origins, admin }: Target,
  action: "add" | "remove" | "promote" | "demote",
  body: AddRequest | MemberRequest,
): Promise<ChangeReport> {
  const errors: AdminError[] = [];
  for (const origin of origins) {
    let sent = false;
    try {
      // A frozen member would swallow the change, and leave its outcome unknown.
      await admin(origin, STATUS_PATH, { timeoutMs: PROBE_MAX_MS });
      sent = true;
      return await admin<ChangeReport>(origin, memberPath(action), { body, timeoutMs: CHANGE_MAX_MS });
    } catch (error) {
      if (!(error instanceof AdminError)) throw error;
      if (sent && error.kind === "unanswered") {
        throw new UnknownOutcomeError(
          `${error.message}. The change may still take effect: see \`tenure member list\``,
        );
      }
      if (sent && !["unreachable", "no-leader", "withdrawn"].includes(error.kind)) throw error;
      errors.push(error);
    }
  }
  throw errors.find(({ kind }) => kind === "no-leader") ?? noneAnswered(errors);
}
