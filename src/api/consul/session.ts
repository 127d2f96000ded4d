import type { Session } from "../../protocol/generated/consul_pb.js";
import type { Access } from "../../state/auth/access.js";
import { ownsSession, requireSession } from "../../state/consul/needs.js";
import type { TablesView } from "../../state/consul/tables.js";
import { inOneStep } from "../../state/steps.js";
import { decoded } from "../../state/text.js";
import { ANY_USER } from "../auth/authorized-call.js";
import type { Call, Route } from "./call.js";
import { propose } from "./kv.js";
import { checkAnswerSize } from "./pairs.js";
import type { Queries } from "./queries.js";
import { json, jsonList, Rejection, type Reply } from "./reply.js";
import { SERF_HEALTH, sessionFrom } from "./session-options.js";
import type { View } from "./shared-read.js";
import { sessionTopic } from "./topics.js";

const UUID_LENGTH = 36;
const TOO_MANY =
  "there are too many sessions for one answer; ask for those of one node, or for one by its id";

export function sessionRoutes(queries: Queries): Route[] {
  return [
    ["/v1/session/create", { PUT: createSession }],
    ["/v1/session/destroy/", { PUT: destroy }],
    ["/v1/session/renew/", { PUT: renew }],
    ["/v1/session/info/", { GET: (call) => queries.answer(call, infoView(call)) }],
    ["/v1/session/list", { GET: (call) => queries.answer(call, listView(call)) }],
    ["/v1/session/node/", { GET: (call) => queries.answer(call, listView(call, named(call, "node name"))) }],
  ];
}

async function createSession(call: Call): Promise<Reply> {
  const { member, request, authorized } = call;
  // Until then it has no id for a session to belong to.
  if (!member.formed) await member.confirmRead();
  const { user } = await authorized.admit(ANY_USER);
  const value = sessionFrom(member, request.body, member.state.auth.enabled ? user : "");
  const { session } = await propose(call, { case: "createSession", value });
  if (session === undefined) throw new Rejection(500, "the session's random id was taken; try again");
  return json(call, { ID: session.id });
}

async function destroy(call: Call): Promise<Reply> {
  await propose(call, { case: "destroySession", value: idIn(call) });
  return json(call, true);
}

async function renew(call: Call): Promise<Reply> {
  const id = idIn(call);
  const actor = await call.authorized.admit((access, { consul }) =>
    requireSession(consul.tables, access, id),
  );
  // Waiting renewals are bounded by their number alone, so each must be small.
  const session = id.length > UUID_LENGTH ? undefined : (await call.member.consul.renew(id, actor)).session;
  if (session === undefined) throw new Rejection(404, `Session id '${id}' not found`);
  return json(call, [show(session)]);
}

/** Any user may look up a session that it can name, such as the holder of a key that it may read. */
function infoView(call: Call): View {
  const id = idIn(call);
  return {
    topic: sessionTopic(id),
    name: `session ${id}`,
    need: ANY_USER,
    indexes: ({ sessions, sessionsIndex, restoredIndex }) =>
      inOneStep(() => {
        const changed = Number(sessions.get(id)?.createIndex ?? sessionsIndex);
        return [Math.max(changed, restoredIndex), sessionsIndex];
      }),
    render({ sessions }) {
      const session = sessions.get(id);
      return jsonList(call, session ? [session] : [], show);
    },
  };
}

function listView(call: Call, node = ""): View {
  const listed = (tables: TablesView, access: Access | undefined, session: Session): boolean =>
    (node === "" || session.node === node) && (!access || ownsSession(tables, access, session));
  return {
    topic: sessionTopic(),
    name: `sessions ${node}`,
    need: ANY_USER,
    indexes: ({ sessionsIndex }) => inOneStep(() => [sessionsIndex, sessionsIndex]),
    *render(tables, access) {
      const sessions: Session[] = [];
      let bytes = 0;
      for (const [id, session] of tables.sessions.under()) {
        yield 1;
        if (!listed(tables, access, session)) continue;
        bytes += tables.sessions.bytesOf(id, session);
        checkAnswerSize(call, sessions.push(session), bytes, TOO_MANY);
      }
      return yield* jsonList(call, sessions, show);
    },
  };
}

function named({ rest }: Call, what: string): string {
  if (rest === "") throw new Rejection(400, `Missing ${what}`);
  return decoded(rest);
}

function idIn(call: Call): string {
  return named(call, "session").toLowerCase();
}

function show({
  id,
  name,
  node,
  lockDelayNs,
  deletesKeys,
  ttl,
  namesSerfHealth,
  createIndex,
}: Session): object {
  return {
    ...{ ID: id, Name: name, Node: node, LockDelay: lockDelayNs },
    ...{ Behavior: deletesKeys ? "delete" : "release", TTL: ttl },
    ...{ NodeChecks: namesSerfHealth ? [SERF_HEALTH] : [], ServiceChecks: null },
    ...{ CreateIndex: createIndex, ModifyIndex: createIndex },
  };
}
