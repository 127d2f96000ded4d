// Consul ends a session at once when it removes the session's node. The holder, cut off, may go on for a whole
// TTL, and only the lock delay keeps a rival out meanwhile.
import { formatDuration, parseDuration } from "../../../base/duration.js";
import { TTL_RANGE_MS } from "../../../client/engines/consul/lock-key.js";
import { counted, cut } from "../judge/words.js";
import type { Finding, ListedKey } from "../report.js";
import type { Facts, Session } from "./facts.js";

const LISTED_MAX = 20;

/** Consul gives a TTL back as it was written, in any of Go's units. 0 is none. */
function ttlMsOf({ TTL }: Session): number {
  const inMs = TTL.replace(/^[+-]|\.(?!\d)/g, "").replace(
    /([\d.]+)(n|[uµμ])s/g,
    (_all, amount, unit) => `${(Number(amount) / (unit === "n" ? 1e6 : 1e3)).toFixed(6)}ms`,
  );
  return TTL === "" ? 0 : parseDuration(inMs);
}

function delayMsOf({ LockDelay }: Session): number {
  return Math.min(LockDelay / 1e6, TTL_RANGE_MS.max);
}

function listed(sessions: readonly Session[]): ListedKey[] {
  return sessions.slice(0, LISTED_MAX).map((session) => {
    const ttl = ttlMsOf(session) > 0 ? `TTL ${formatDuration(ttlMsOf(session))}` : "no TTL";
    const who = `${JSON.stringify(cut(session.Name))} on ${cut(session.Node)}`;
    return { key: session.ID, detail: `${who}, ${ttl}, lock delay ${formatDuration(delayMsOf(session))}` };
  });
}

export function* judgeSessions({ sessions, agents }: Facts): Generator<Finding> {
  const short = sessions.filter((session) => delayMsOf(session) < ttlMsOf(session));
  if (short.length > 0) {
    yield {
      code: "lock-delay-short",
      severity: "problem",
      members: [],
      message:
        `${counted(short.length, "session has", "sessions have")} a lock delay shorter than the TTL. If such a ` +
        "session's node is cut off and removed, a rival gets its locks while the holder still believes in them.",
      keys: listed(short),
      next: "Give each a LockDelay of at least its TTL. Consul caps the delay at 60 s, so the TTL can be no longer.",
    };
  }
  const endless = sessions.filter((session) => ttlMsOf(session) === 0);
  if (endless.length > 0) {
    yield {
      code: "session-without-ttl",
      severity: "note",
      members: [],
      message: `${counted(endless.length, "session has", "sessions have")} no TTL, so nothing says how long a holder that is cut off goes on.`,
      keys: listed(endless),
      next: "Check that each holder stops within its lock delay of losing touch with Consul, or give it a TTL.",
    };
  }
  if (agents.some(({ Tags }) => Tags.acls !== undefined && Tags.acls !== "0")) {
    yield {
      code: "acl-filter",
      severity: "note",
      members: [],
      message:
        "ACLs are on, and Consul leaves out the sessions that the token may not read, without saying so.",
      next: 'Use a token that has session_prefix "" { policy = "read" }.',
    };
  }
}
