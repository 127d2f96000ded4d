import { hex } from "../../base/hex.js";
import { Unavailable } from "../../member/unavailable.js";
import { INIT_PATH, type InitReport } from "../../protocol/admin.js";
import type { AdminMember } from "./member.js";
import { unavailable } from "./members.js";
import { type Answer, failure, json, type Route } from "./route.js";

/** What `tenure init` calls. */
export function initRoute(member: AdminMember): [string, Route] {
  return [INIT_PATH, { method: "POST", answer: () => init(member) }];
}

async function init(member: AdminMember): Promise<Answer> {
  const { name, formed } = member;
  if (!formed && !member.init()) {
    const [problem] = member.status().problems;
    return failure(409, "not-alone", `${name} has --join or other founders, so it needs no init: ${problem}`);
  }
  try {
    if (!formed) await member.confirmRead();
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    return unavailable(error);
  }
  return json(200, { name, cluster: hex(member.clusterId), founded: !formed } satisfies InitReport);
}
