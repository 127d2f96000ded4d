import { sleep, systemClock } from "../../../base/clock.js";
import { holderOf, lockSpan, SESSION_NAME_PREFIX } from "../../../client/engines/consul/lock-key.js";
import { readRequest, snapshotOf } from "../../../client/engines/consul/wire.js";
import { cut } from "../judge/words.js";
import type { ElectionSummary } from "../report.js";
import type { Agent, Facts, Health, Peer, Session } from "./facts.js";
import type { Reader } from "./reader.js";

const ELECTIONS_MAX = 100;
/** Autopilot looks every 2 s, and one late heartbeat makes a server unhealthy for that long. */
const HEALTH_LOOKS = { count: 4, pauseMs: 1000 };
const RAFT = "operator/raft/configuration";

export async function gather(reader: Reader, origins: readonly string[]): Promise<Facts> {
  const views = await Promise.all(
    origins.map(async (origin) => {
      const agents = reader.listIn<Agent>(await reader.get(origin, "agent/members"), origin, "bad-endpoint");
      return agents ? [{ origin, agents, raft: await reader.get(origin, `${RAFT}?consistent`) }] : [];
    }),
  ).then((each) => each.flat());
  const nothing = { peers: [], agents: [], health: [], sessions: [], elections: [], electionsOmitted: 0 };
  const view = views.find(({ raft }) => raft.status === 200) ?? views[0];
  if (!view) return { ...nothing, hasLeader: undefined, foreign: [], failures: reader.failures };

  const { origin, agents, raft } = view;
  const hasLeader = raft.status === 403 || raft.status === 0 ? undefined : raft.status === 200;
  const configuration = hasLeader === false ? await reader.get(origin, `${RAFT}?stale`) : raft;
  const peers = reader.listIn<Peer>(configuration, "Raft's configuration") ?? [];
  const knowsPeers = (known: Agent[]): boolean =>
    known.some(({ Tags }) => peers.some(({ ID }) => ID === Tags.id));
  const foreign = views
    .filter((each) => knowsPeers(agents) && !knowsPeers(each.agents))
    .map((each) => each.origin);
  // An agent that is cut off from the servers still lists them.
  for (const each of hasLeader ? views.filter((other) => other !== view) : [])
    reader.listIn(each.raft, `Raft's configuration through ${each.origin}`, "bad-endpoint");
  const known = { hasLeader, peers, agents, foreign, failures: reader.failures };
  if (hasLeader === false) return { ...nothing, ...known };

  const health = hasLeader ? await readHealth(reader, origin, peers) : [];
  const listing = await reader.get(origin, "session/list?consistent");
  const sessions = reader.listIn<Session>(listing, "the sessions") ?? [];
  return { ...known, health, sessions, ...(await readElections(reader, origin, sessions)) };
}

async function readHealth(reader: Reader, origin: string, peers: readonly Peer[]): Promise<Health[]> {
  for (let look = 1; ; look++) {
    const health = reader.listIn<Health>(
      await reader.get(origin, "operator/autopilot/health"),
      "autopilot's health",
    );
    if (!health) return [];
    const well = health.length >= peers.length && health.every(({ Healthy }) => Healthy);
    if (well || look === HEALTH_LOOKS.count || reader.signal.aborted) return health;
    await sleep(systemClock, HEALTH_LOOKS.pauseMs);
  }
}

/** This library's contenders are found by their sessions, which name the key. There is no queue. */
async function readElections(
  reader: Reader,
  origin: string,
  sessions: readonly Session[],
): Promise<Pick<Facts, "elections" | "electionsOmitted">> {
  const suffix = lockSpan("").key;
  const contenders = new Map<string, string[]>();
  for (const { ID, Name } of sessions) {
    if (!Name.startsWith(SESSION_NAME_PREFIX) || !Name.endsWith(suffix)) continue;
    const name = Name.slice(SESSION_NAME_PREFIX.length, -suffix.length);
    contenders.set(name, [...(contenders.get(name) ?? []), ID]);
  }
  const elections: ElectionSummary[] = [];
  for (const name of [...contenders.keys()].sort().slice(0, ELECTIONS_MAX)) {
    const response = await reader.get(origin, readRequest(lockSpan(name)).path);
    if (response.status === 404) continue;
    if (!reader.listIn(response, "the keys of elections and locks")) break;
    const [entry] = snapshotOf(response).entries;
    if (!entry?.session) continue;
    const { id, token } = holderOf(entry);
    const waiting = contenders.get(name)?.filter((each) => each !== entry.session).length ?? 0;
    elections.push({
      name: cut(name),
      holder: { id: cut(id), key: cut(entry.key), token },
      queue: [],
      waiting,
    });
  }
  return { elections, electionsOmitted: Math.max(0, contenders.size - ELECTIONS_MAX) };
}
