import type { Target } from "../../client/engines/etcd/target.js";
import { UnsupportedError } from "../../client/errors.js";
import { AdminError } from "../../protocol/admin-call.js";
import { HISTORY_PATH, type HistoryAnswer } from "../../protocol/timeline.js";
import { noneAnswered } from "./overview.js";

/** A member answers from memory, once it has found a quorum or given up on one. */
const PAGE_MAX_MS = 10_000;

export function keepsNoHistory(what: string): UnsupportedError {
  return new UnsupportedError(
    `${what}. Only Tenure keeps a record of past tenures: etcd, Consul and Kubernetes do not. \`tenure leader NAME --follow\` shows changes as they happen`,
  );
}

/** The newest entries, from the first member that has a quorum, or else from the one that knows most. */
export async function readHistory(
  target: Target,
  name: string | undefined,
  limit: number,
): Promise<HistoryAnswer> {
  const errors: AdminError[] = [];
  let best: HistoryAnswer | undefined;
  for (const origin of target.origins) {
    try {
      const answer = await readPages(target, origin, name, limit);
      if (answer.current) return answer;
      if (best === undefined || newestIn(answer) > newestIn(best)) best = answer;
    } catch (error) {
      if (!(error instanceof AdminError)) throw error;
      errors.push(error);
    }
  }
  if (best) return best;
  const failure = noneAnswered(errors);
  const stranger =
    target.origins[errors.findIndex((error) => error === failure && error.kind === "not-tenure")];
  throw stranger ? keepsNoHistory(`${stranger} is not the client port of a Tenure member`) : failure;
}

async function readPages(
  target: Target,
  origin: string,
  name: string | undefined,
  limit: number,
): Promise<HistoryAnswer> {
  const read = (body: object): Promise<HistoryAnswer> =>
    target.admin(origin, HISTORY_PATH, { body: { name, ...body }, timeoutMs: PAGE_MAX_MS });
  const first = await read({ limit });
  const entries = [...first.entries];
  let { next } = first;
  while (next !== null && entries.length < limit) {
    const page = await read({ before: next, limit: limit - entries.length });
    entries.push(...page.entries);
    next = page.next;
  }
  return { ...first, entries, next };
}

function newestIn({ entries: [newest] }: HistoryAnswer): number {
  return newest?.sequence ?? 0;
}
