import type { Session } from "../../protocol/generated/consul_pb.js";
import type { UntimedSession, UntimedSessions } from "../../protocol/sessions.js";
import type { Access } from "../../state/auth/access.js";
import { ownsSession } from "../../state/consul/needs.js";
import type { TablesView } from "../../state/consul/tables.js";
import { spanOfKey } from "../../state/consul/tree.js";
import { decoded } from "../../state/text.js";
import type { ApiMember } from "../member.js";

const LISTED_MAX = 50;
/** Bounds the work, since a page asks every second. */
const SCANNED_MAX = 2000;
const KEYS_MAX = 3;
const SHOWN_MAX_CHARACTERS = 256;

/** The sessions with no TTL that this user may destroy, by this member's own state. */
export function untimedSessions(member: ApiMember, access: Access | undefined): UntimedSessions {
  if (member.withdrawn) return { sessions: [], more: false };
  const { tables } = member.state.consul;
  const holding: Session[] = [];
  const idle: Session[] = [];
  for (const [id, session] of first(tables.untimed.under(), SCANNED_MAX)) {
    if (access && !ownsSession(tables, access, session)) continue;
    (tables.byOwner.under(`${id}/`).next().done ? idle : holding).push(session);
  }
  const all = [...holding, ...idle];
  return {
    sessions: all.slice(0, LISTED_MAX).map((session) => reportOf(tables, access, session)),
    more: all.length > LISTED_MAX || tables.untimed.size > SCANNED_MAX,
  };
}

function reportOf(
  tables: TablesView,
  access: Access | undefined,
  { id, name, node }: Session,
): UntimedSession {
  const held = first(tables.byOwner.under(`${id}/`), KEYS_MAX + 1).map(([, key]) => key);
  const keys = held.slice(0, KEYS_MAX).filter((key) => !access || access.may("read", spanOfKey(key)));
  return {
    id,
    name: cut(name),
    node,
    keys: keys.map((key) => cut(decoded(key))),
    moreKeys: held.length > keys.length,
  };
}

function first<Item>(items: Iterable<Item>, count: number): Item[] {
  const taken: Item[] = [];
  for (const item of items) if (taken.push(item) === count) break;
  return taken;
}

function cut(text: string): string {
  return text.length > SHOWN_MAX_CHARACTERS ? `${text.slice(0, SHOWN_MAX_CHARACTERS)}…` : text;
}
