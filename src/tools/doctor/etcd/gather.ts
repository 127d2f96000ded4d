import { messageOf } from "../../../base/errors.js";
import { hex } from "../../../base/hex.js";
import type { Comparison, Facts, MemberFacts, Queues } from "../facts.js";
import { oddMembers, partedRevisions } from "../judge/divergence.js";
import { compareLatest } from "./compare.js";
import { compareAll } from "./compare-all.js";
import { type Discovery, discover, type ReachableMember } from "./discover.js";
import { inspect, isDenial } from "./member.js";
import type { Session } from "./member-client.js";
import { readQueues } from "./queues.js";
import { sampleStatuses } from "./status-sample.js";

/** Examines a cluster that speaks etcd's API. A failure to learn something is itself a fact. */
export async function gather(session: Session, origins: readonly string[]): Promise<Facts> {
  const { cluster, listed, badEndpoints } = await discover(session, origins);
  const answering = listed.flatMap(({ reached }) => (typeof reached === "string" ? [] : [reached]));
  const { engine, members } = await inspectAll(session, listed, answering);
  const reached = members.flatMap(({ id, seen }) => answering.filter((each) => seen && each.id === id));

  let comparison: Comparison = { skipped: new Map() };
  if (members.length > 1) comparison = await compareAll(session, members, reached);
  if (!comparison.differences && partedRevisions(members).length > 0) {
    comparison = { ...comparison, differences: await compareLatest(session, reached) };
  }
  const queues = await queuesOf(session, members, reached, comparison);
  return { engine, cluster, members, badEndpoints, comparison, queues };
}

async function inspectAll(
  session: Session,
  listed: Discovery["listed"],
  answering: readonly ReachableMember[],
): Promise<Pick<Facts, "engine" | "members">> {
  const samples = await sampleStatuses(session, answering);
  const all = await Promise.all(
    listed.map(async ({ member, reached }) => {
      if (typeof reached === "string") return { member, result: reached };
      const sample = samples.get(reached.id) ?? "";
      if (typeof sample === "string") return { member, result: `${reached.client.endpoint}: ${sample}` };
      try {
        return { member, learner: sample.status.isLearner, result: await inspect(reached.client, sample) };
      } catch (error) {
        return { member, denied: isDenial(error), result: messageOf(error) };
      }
    }),
  );
  const inspected = all.flatMap(({ result }) => (typeof result === "string" ? [] : [result]));
  const [best] = inspected
    .flatMap(({ tenure }) => tenure ?? [])
    .sort((a, b) => b.term - a.term || Number(b.survey !== undefined) - Number(a.survey !== undefined));

  const members = all.map(({ member, learner = member.isLearner, denied, result }): MemberFacts => {
    const id = hex(member.ID);
    return {
      id,
      name: member.name || id,
      role: best?.members.find((each) => each.id === id)?.role ?? (learner ? "learner" : "voter"),
      healthyByLeader: best?.survey?.members[id]?.healthy,
      ...(typeof result === "string" ? { unreachable: result, denied } : { seen: result.seen }),
    };
  });
  members.sort((a, b) => (a.name < b.name ? -1 : 1));
  return { engine: inspected.length === 0 ? null : best ? "tenure" : "etcd", members };
}

/** Reads them from the most trustworthy member that will answer. */
async function queuesOf(
  session: Session,
  members: readonly MemberFacts[],
  reached: readonly ReachableMember[],
  comparison: Comparison,
): Promise<Queues> {
  const odd =
    oddMembers(members, [...(comparison.differences?.splits ?? []), ...partedRevisions(members)]) ?? [];
  const doubt = ({ id, seen }: MemberFacts): number =>
    2 * Number(odd.includes(id)) + Number(seen?.read !== "served");
  let queues: Queues = { list: [], omitted: 0, failure: "no member was reached" };
  for (const { id, seen } of members.toSorted((a, b) => doubt(a) - doubt(b))) {
    const client = reached.find((each) => each.id === id)?.client;
    if (client) queues = await readQueues(session, client, seen?.read === "served");
    if (queues.failure === undefined) break;
  }
  return queues;
}
