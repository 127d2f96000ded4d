import { Layout } from "../../protocol/generated/timeline_pb.js";
import { queuePrefix } from "../../protocol/lock-keys.js";
import { HISTORY_PATH, type HistoryAnswer } from "../../protocol/timeline.js";
import type { Access } from "../../state/auth/access.js";
import { encoded } from "../../state/text.js";
import { NAME_MAX_BYTES, spanOf } from "../../state/timeline/tenure.js";
import { catchUp } from "../auth/catch-up.js";
import type { ApiMember } from "../member.js";
import { historyReport } from "./history.js";
import { type Answer, failure, json, type Route } from "./route.js";

/** What `tenure history` calls. */
export function historyRoute(member: ApiMember): [string, Route] {
  return [
    HISTORY_PATH,
    { method: "POST", answer: (body, _metadata, access) => answer(member, body, access) },
  ];
}

async function answer(
  member: ApiMember,
  { name, only, before, limit }: Readonly<Record<string, unknown>>,
  access: Access | undefined,
): Promise<Answer> {
  if (name !== undefined && (typeof name !== "string" || Buffer.byteLength(name) > NAME_MAX_BYTES))
    return failure(
      400,
      "option",
      `name is text of at most ${NAME_MAX_BYTES} bytes; no longer one is recorded`,
    );
  if (only !== undefined && only !== "tenure" && only !== "event")
    return failure(400, "option", 'only is "tenure" or "event"');
  if (!isCount(before) || !isCount(limit))
    return failure(400, "option", "before and limit are whole numbers, 1 or more");
  if (access && name !== undefined && !mayRead(access, name)) {
    const why = `user ${JSON.stringify(access.user)} may not do this; it needs read on the prefix ${JSON.stringify(queuePrefix(name))}`;
    return failure(403, "forbidden", why);
  }
  // The record is most wanted in an outage, so it is shown without a quorum too.
  const current = (await catchUp(member)) === undefined;
  if (member.withdrawn)
    return failure(
      503,
      "withdrawn",
      `${member.name} shows nothing until it is repaired, so ask another member`,
    );
  const report = historyReport(member, access, { name, only, before, limit });
  return json(200, { ...report, current } satisfies HistoryAnswer);
}

function isCount(value: unknown): value is number | undefined {
  return value === undefined || (Number.isSafeInteger(value) && Number(value) > 0);
}

function mayRead(access: Access, name: string): boolean {
  const layouts = [Layout.QUEUE, Layout.LOCK_KEY, Layout.PLAIN_KEY];
  return layouts.some((layout) => access.may("read", spanOf({ name: encoded(name), layout })));
}
