import type { Target } from "../../client/engines/etcd/target.js";
import { UnavailableError } from "../../client/errors.js";
import { type MemberReport, STATUS_PATH, type StatusReport } from "../../protocol/admin.js";
import { AdminError } from "../../protocol/admin-call.js";

/** A member answers from memory, and a leader after a survey of half a second at most. */
const STATUS_MAX_MS = 2000;

export interface MemberOverview extends MemberReport {
  readonly leader: boolean;
  /** By the leader's survey. With no leader, nobody is healthy or safe to stop. */
  readonly healthy: boolean;
  readonly safeToStop: boolean;
  readonly lag: number | null;
  readonly lastContactMs: number | null;
  /** The rest is by its own report, and null if it gave none. */
  readonly version: string | null;
  readonly term: number | null;
  readonly revision: string | null;
  readonly integrity: StatusReport["integrity"] | null;
  readonly problems: readonly string[];
}

export interface Overview {
  readonly cluster: string | null;
  readonly leader: string | null;
  readonly featureLevel: number;
  /** How many more voters can fail. Null when the cluster does not serve. */
  readonly tolerance: number | null;
  readonly members: readonly MemberOverview[];
  /** About endpoints that were given and belong to no member. */
  readonly problems: readonly string[];
}

type Answers = Map<string, StatusReport | AdminError>;

/** Asks the given endpoints, then the members that they name, and puts their answers together. */
export async function overview(target: Target): Promise<Overview> {
  const answers: Answers = new Map();
  await ask(target, answers, target.origins);
  const first = bestOf(answers);
  await ask(
    target,
    answers,
    first.members.flatMap(({ clientUrls }) => clientUrls),
  );
  const best = bestOf(answers, first.cluster);
  const members = best.members.map((member) => memberOverview(member, best, answers));
  const tolerance = best.survey?.tolerance ?? -1;

  const problems = [...answers].flatMap(([origin, answer]) => {
    if (members.some(({ clientUrls }) => clientUrls.includes(origin))) return [];
    if (answer instanceof AdminError) return [answer.message];
    const ours = answer.cluster === best.cluster;
    return ours
      ? []
      : [`${origin} is not of this cluster: ${answer.problems[0] ?? `it is of ${answer.cluster}`}`];
  });
  const { cluster, leader, featureLevel } = best;
  return { cluster, leader, featureLevel, tolerance: tolerance < 0 ? null : tolerance, members, problems };
}

async function ask({ admin }: Target, answers: Answers, origins: readonly string[]): Promise<void> {
  const fresh = [...new Set(origins)].filter((origin) => !answers.has(origin));
  const asked = fresh.map(async (origin): Promise<[string, StatusReport | AdminError]> => {
    try {
      return [origin, await admin<StatusReport>(origin, STATUS_PATH, { timeoutMs: STATUS_MAX_MS })];
    } catch (error) {
      if (error instanceof AdminError) return [origin, error];
      throw error;
    }
  });
  for (const [origin, answer] of await Promise.all(asked)) answers.set(origin, answer);
}

/** The leader's report if there is one, and otherwise that of whoever knows the latest members. */
function bestOf(answers: Answers, cluster?: string | null): StatusReport {
  const all = [...answers.values()];
  const [best] = all
    .flatMap((answer) =>
      answer instanceof AdminError || (cluster && answer.cluster !== cluster) ? [] : [answer],
    )
    .sort(
      (a, b) =>
        Number(b.survey !== undefined) - Number(a.survey !== undefined) ||
        b.term - a.term ||
        b.configurationVersion - a.configurationVersion,
    );
  if (best) return best;
  throw noneAnswered(all.filter((answer) => answer instanceof AdminError));
}

export function noneAnswered(errors: readonly AdminError[]): Error {
  const causes = errors.map(({ message }) => message).join("; ");
  return (
    errors.find(({ transient }) => !transient) ??
    new UnavailableError(
      `no member answered (${causes}). Check --endpoints, or start one with \`npx tenure serve\``,
    )
  );
}

function memberOverview(member: MemberReport, best: StatusReport, answers: Answers): MemberOverview {
  const surveyed = best.survey?.members[member.id];
  const own = [...answers.values()].find(
    (answer): answer is StatusReport =>
      !(answer instanceof AdminError) && answer.id === member.id && answer.cluster === best.cluster,
  );
  return {
    ...member,
    leader: member.name === best.leader,
    healthy: surveyed?.healthy ?? false,
    safeToStop: surveyed?.safeToStop ?? false,
    lag: surveyed?.lag ?? null,
    lastContactMs: surveyed?.silentMs ?? null,
    version: own?.version ?? null,
    term: own?.term ?? null,
    revision: own?.revision ?? null,
    integrity: own?.integrity ?? null,
    problems: own ? [...own.problems, ...own.warnings] : [silence(member, answers)],
  };
}

function silence({ clientUrls }: MemberReport, answers: Answers): string {
  const causes = clientUrls.map((url) => {
    const answer = answers.get(url);
    if (answer instanceof AdminError) return answer.message;
    return `${url}: ${answer?.problems[0] ?? `${answer?.name} of cluster ${answer?.cluster} answers there`}`;
  });
  return causes.length === 0 ? "has not served yet" : `gave no status (${causes.join("; ")})`;
}
