import { Maintenance } from "../../src/protocol/generated/etcd_pb.js";
import type { Member } from "../member.js";
import { retry } from "../time.js";

/** Every member has the same hash of its keys and their history, at one revision. */
export function checkHashes(members: readonly Member[], patienceMs: number): Promise<string | undefined> {
  const hashes = (revision: bigint) =>
    Promise.all(
      members.map((member) => member.ask((contact) => contact.call(Maintenance.method.hashKV, { revision }))),
    );
  return retry("hashes of the same history", patienceMs, async () => {
    const [latest] = await hashes(0n);
    const revision = latest?.header?.revision ?? 0n;
    const answers = await hashes(revision);
    // A compaction came between them.
    if (new Set(answers.map(({ compactRevision }) => compactRevision)).size > 1) return false;
    if (new Set(answers.map(({ hash }) => hash)).size === 1) return undefined;
    const list = members.map(({ name }, position) => `${name} has ${answers[position]?.hash}`);
    return `at revision ${revision}, ${list.join(", ")}`;
  });
}
