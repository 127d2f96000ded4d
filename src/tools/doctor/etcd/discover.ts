import { messageOf } from "../../../base/errors.js";
import { hex } from "../../../base/hex.js";
import { parseEndpoints } from "../../../client/engines/endpoints.js";
import {
  Cluster,
  Maintenance,
  type Member,
  type StatusResponse,
} from "../../../protocol/generated/etcd_pb.js";
import type { Duplicate } from "../duplicate.js";
import type { BadEndpoint } from "../facts.js";
import { areTwoProcesses } from "./copies.js";
import type { MemberClient, Session } from "./member-client.js";

/** A member that answered as itself. */
export interface ReachableMember {
  readonly id: string;
  readonly client: MemberClient;
}

export interface Discovery {
  readonly cluster: string | null;
  readonly listed: readonly { readonly member: Member; readonly reached: ReachableMember | string }[];
  readonly badEndpoints: readonly BadEndpoint[];
}

interface Answer extends ReachableMember {
  readonly cluster: bigint;
  readonly status: StatusResponse;
  /** Or why it would not list them, as an etcd learner will not. */
  readonly members: readonly Member[] | string;
}

type Answers = Map<string, Answer | string>;

/** An endpoint's list may be out of date, and lead to a member with a better one. */
const ROUNDS_MAX = 3;

/** Asks the given endpoints, then the members that they name. */
export async function discover(session: Session, origins: readonly string[]): Promise<Discovery> {
  const answers: Answers = new Map();
  const ask = async (urls: readonly string[]): Promise<void> => {
    const fresh = [...new Set(urls)].filter((url) => !answers.has(url));
    const results = await Promise.all(
      fresh.map(async (url) => [url, await greet(() => session.open(parseEndpoints([url]).join()))] as const),
    );
    for (const [url, result] of results) answers.set(url, result);
  };
  const answered = (): Answer[] => [...answers.values()].filter((each) => typeof each !== "string");
  await ask(origins);
  const cluster = commonest(answered().map((each) => each.cluster));
  const ours = (): Answer[] => answered().filter((each) => each.cluster === cluster);
  const answerOf = ({ ID }: Member): Answer | undefined => ours().find(({ id }) => id === hex(ID));

  let members = latestList(ours());
  for (let round = 0; round < ROUNDS_MAX; round++) {
    await ask(members.flatMap((member) => (answerOf(member) ? [] : member.clientURLs)));
    members = latestList(ours());
  }

  const listed = members.map((member) => ({
    member,
    reached: answerOf(member) ?? silence(member, answers, cluster),
  }));

  // The library uses each address of a name. One that does not answer may be of a family that nobody listens on.
  const greeted = await Promise.all((await session.openAddresses(origins)).map((each) => greet(() => each)));
  const addresses = greeted.filter((each) => typeof each !== "string");
  for (const answer of addresses) answers.set(answer.client.endpoint, answer);

  const badEndpoints = [...origins, ...addresses.map(({ client }) => client.endpoint)].flatMap(
    (endpoint): BadEndpoint[] => {
      const answer = answers.get(endpoint) ?? "";
      if (typeof answer === "string") {
        const explained = members.some((each) => !answerOf(each) && each.clientURLs.includes(endpoint));
        return explained ? [] : [{ endpoint, foreign: false, reason: answer }];
      }
      if (members.some((member) => answerOf(member)?.id === answer.id && answer.cluster === cluster))
        return [];
      if (members.length > 0) return [{ endpoint, foreign: true, reason: strangerAt(answer, cluster) }];
      return [{ endpoint, foreign: false, reason: `it would not list the members (${answer.members})` }];
    },
  );
  return {
    cluster: cluster === 0n ? null : hex(cluster),
    listed,
    badEndpoints: [...badEndpoints, ...(await duplicatesAmong(ours(), members))],
  };
}

async function duplicatesAmong(answers: readonly Answer[], members: readonly Member[]): Promise<Duplicate[]> {
  const found = answers.map(async ({ id, client }): Promise<Duplicate[]> => {
    const first = answers.find((each) => each.id === id)?.client ?? client;
    if (first === client || !(await areTwoProcesses(id, first, client))) return [];
    const name = members.find(({ ID }) => hex(ID) === id)?.name || id;
    const reason = "different processes answer as that member";
    return [{ endpoint: client.endpoint, foreign: true, reason, name, otherEndpoint: first.endpoint }];
  });
  return (await Promise.all(found)).flat();
}

async function greet(open: () => MemberClient): Promise<Answer | string> {
  try {
    const client = open();
    const status = await client.call(Maintenance.method.status, {});
    const members = await client.call(Cluster.method.memberList, {}).then((list) => list.members, messageOf);
    const { memberId = 0n, clusterId = 0n } = status.header ?? {};
    return { id: hex(memberId), cluster: clusterId, client, status, members };
  } catch (error) {
    return messageOf(error);
  }
}

/** The first wins a tie. A Tenure member that is in no cluster yet says 0. */
function commonest(clusters: readonly bigint[]): bigint {
  const count = (id: bigint): number => clusters.filter((each) => each === id).length;
  return clusters.filter((id) => id !== 0n).sort((a, b) => count(b) - count(a))[0] ?? 0n;
}

function latestList(answers: Answer[]): readonly Member[] {
  answers.sort((a, b) => Number(b.status.raftAppliedIndex - a.status.raftAppliedIndex));
  return answers.map(({ members }) => members).find((members) => typeof members !== "string") ?? [];
}

function strangerAt(answer: Answer, cluster: bigint): string {
  if (answer.cluster === 0n) return "a server that is in no cluster yet answers there";
  const of = answer.cluster === cluster ? "this cluster, or once of it," : `cluster ${hex(answer.cluster)}`;
  return `member ${answer.id} of ${of} answers there`;
}

function silence({ clientURLs }: Member, answers: Answers, cluster: bigint): string {
  const causes = clientURLs.map((url) => {
    const answer = answers.get(url) ?? "it was added during the examination";
    return `${url}: ${typeof answer === "string" ? answer : strangerAt(answer, cluster)}`;
  });
  return causes.join("; ") || "it has no client URL, so it has not served yet";
}
