import type { UntimedSession } from "../../../protocol/sessions.js";
import type { Facts } from "../facts.js";
import type { Finding, ListedKey } from "../report.js";
import { counted, listOf } from "./words.js";

/** Only an operator can know whether the holder of such a session is still at work. */
export function* judgeSessions({ members }: Facts): Generator<Finding> {
  const seen = members.find((each) => each.seen?.read === "served" && each.seen.untimedSessions)?.seen;
  if (!seen?.untimedSessions?.sessions.length) return;
  const { sessions, more } = seen.untimedSessions;
  const names = members.map(({ name }) => name);
  yield {
    code: "session-without-ttl",
    severity: "note",
    members: [],
    message:
      `${more ? "At least " : ""}${counted(sessions.length, "session of Consul's API has", "sessions of Consul's API have")} ` +
      "no TTL. Such a session keeps its locks until it is destroyed, even if its holder has died.",
    keys: sessions.map((session) => listed(session, names)),
    next: `Once you know that its holder has stopped, destroy it: \`curl -X PUT ${seen.endpoint}/v1/session/destroy/ID\`.`,
  };
}

function listed({ id, name, node, keys, moreKeys }: UntimedSession, members: readonly string[]): ListedKey {
  const where = members.includes(node) ? node : `${node}, which is no longer a member`;
  const held = listOf([...keys.map((key) => JSON.stringify(key)), ...(moreKeys ? ["more"] : [])]);
  return { key: id, detail: `${JSON.stringify(name)} on ${where}; holds ${held || "no key"}` };
}
