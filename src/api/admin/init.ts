import { hex } from "../../base/hex.js";
import { INIT_PATH, type InitReport } from "../../protocol/admin.js";
import type { AdminMember } from "./member.js";
import { refusal } from "./members.js";
import { type Answer, failure, json, type Route } from "./route.js";

/** What `tenure init` calls. */
export function initRoute(member: AdminMember): [string, Route] {
  return [INIT_PATH, { method: "POST", answer: () => init(member).catch(refusal) }];
}

async function init(member: AdminMember): Promise<Answer> {
  const { name, formed } = member;
  if (!formed && !member.init()) {
    const [problem] = member.status().problems;
    return failure(409, "not-alone", `${name} has --join or other founders, so it needs no init: ${problem}`);
  }
  if (!formed) await member.confirmRead();
  return json(200, { name, cluster: hex(member.clusterId), founded: !formed } satisfies InitReport);
}
