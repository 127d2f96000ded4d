import { type HashKVResponse, Maintenance } from "../../../protocol/generated/etcd_pb.js";
import type { Comparison, Differences, Split } from "../facts.js";
import type { ReachableMember } from "./discover.js";
import { type Session, WORK_MAX_MS } from "./member-client.js";
import { ComparedMembers, lowest, walk } from "./walk.js";

/** etcd deletes what it has compacted in the background, which can show in its hash meanwhile. */
const RECHECK_AFTER_MS = 1000;

type Hashes = Map<string, HashKVResponse>;

/**
 * Equal hashes settle it. Unequal ones prove nothing, because etcd's differ with the compact revision, and its
 * learners give none. Then the keys themselves are compared.
 *
 * @param oneVersion Whether all run one release. etcd's way of hashing history has changed between them.
 */
export async function compare(
  session: Session,
  members: readonly ReachableMember[],
  oneVersion: boolean,
): Promise<Comparison> {
  const compared = new ComparedMembers(members);
  const { skipped } = compared;
  const common = lowest(await compared.revisions());
  const hashes = compared.members.length > 1 ? await hashAll(compared.members, common) : new Map();
  if (hashes.size > 1 && hashes.size === compared.members.length && splitOf(hashes).length === 1) {
    return { revision: common, skipped };
  }

  const { counter, revision } = await walk(session, compared, common);
  if (revision === undefined) {
    for (const { id } of compared.members) skipped.set(id, "no other member could be read");
  }
  let differences = counter.differences("present");
  if (!differences && revision !== undefined && oneVersion && disagree(hashes)) {
    differences = await searchHistory(
      session,
      compared.members.filter(({ id }) => hashes.has(id)),
      common,
      skipped,
    );
  }
  return { revision, skipped, differences };
}

/** For members whose revisions have parted, so that no common one shows what one of them lacks. */
export async function compareLatest(
  session: Session,
  members: readonly ReachableMember[],
): Promise<Differences | undefined> {
  return (await walk(session, new ComparedMembers(members), "own")).counter.differences("own");
}

async function hashAll(
  members: readonly ReachableMember[],
  revision: bigint,
  onFailure?: (id: string, cause: string) => void,
): Promise<Hashes> {
  const compared = new ComparedMembers(members);
  const hashes = await compared.ask(({ client }) =>
    client.call(Maintenance.method.hashKV, { revision }, WORK_MAX_MS),
  );
  for (const [id, cause] of compared.skipped) onFailure?.(id, cause);
  return hashes;
}

function splitOf(hashes: Hashes): Split {
  const groups = new Map<number, string[]>();
  for (const [id, { hash }] of hashes) groups.set(hash, [...(groups.get(hash) ?? []), id]);
  return [...groups.values()];
}

function disagree(hashes: Hashes): boolean {
  const compactRevisions = new Set([...hashes.values()].map(({ compactRevision }) => compactRevision));
  return compactRevisions.size === 1 && splitOf(hashes).length > 1;
}

/** The present keys agree and the hashes do not. Finds the first revision whose hash differs, and its keys. */
async function searchHistory(
  session: Session,
  members: readonly ReachableMember[],
  common: bigint,
  skipped: Map<string, string>,
): Promise<Differences | undefined> {
  await session.pause(RECHECK_AFTER_MS);
  const hashes = await hashAll(members, common, (id, cause) =>
    skipped.set(id, `the hashes differed, and could not be read again (${cause})`),
  );
  if (!disagree(hashes)) return undefined;
  const compacted = [...hashes.values()][0]?.compactRevision ?? 0n;
  let [good, bad] = [compacted > 0n ? compacted : 0n, common];
  while (bad - good > 1n) {
    const middle = (good + bad) / 2n;
    if (disagree(await hashAll(members, middle))) bad = middle;
    else good = middle;
  }
  const { counter } = await walk(session, new ComparedMembers(members), bad);
  return (
    counter.differences("history") ?? {
      basis: "history",
      revision: bad,
      count: 0,
      keys: [],
      splits: [splitOf(hashes)],
    }
  );
}
