// Builds a backup from what etcd's API shows.
import { create } from "@bufbuild/protobuf";
import { revisionOf } from "../../client/engines/etcd/methods.js";
import { BackupError, type BackupSink } from "../../protocol/backup.js";
import { BackupSummarySchema } from "../../protocol/generated/backup_pb.js";
import { KV, Lease, type RangeResponse } from "../../protocol/generated/etcd_pb.js";
import type { KeyValue } from "../../protocol/generated/mvcc_pb.js";
import { bytesOf, Chunks } from "./chunks.js";
import { failedWith, fromAny, isRemote, type Source, type SourceOptions } from "./source.js";

const ATTEMPTS_MAX = 5;
/** etcd walks all the remaining keys for each page, so pages grow for as long as their values are small. */
const PAGE = { keysMin: 16, keysMax: 8192, bytes: 8 * 2 ** 20 };
const LEASES_AT_ONCE = 64;
/** For a lease that has ended since the revision. Its keys are kept, and go soon after a restore. */
const ENDED_TTL_SECONDS = 1n;
/** Keys and leases alone need no later level. */
const FEATURE_LEVEL = 1;

/** Starts again at a later revision if its own is compacted meanwhile. */
export function importEtcd(options: SourceOptions, sink: BackupSink, onCompacted: () => void): Promise<void> {
  return fromAny(options, async (source) => {
    for (let attempt = 1; attempt <= ATTEMPTS_MAX; attempt++) {
      try {
        return await copy(source, sink, options.clock.wallMs());
      } catch (error) {
        if (!failedWith(error, "compacted")) throw error;
        if (attempt < ATTEMPTS_MAX) onCompacted();
      }
    }
    throw new BackupError(
      `${source.origin} compacted the revision that was being read, ${ATTEMPTS_MAX} times. Have it keep history ` +
        "for longer than an import takes, or stop its writers",
    );
  });
}

async function copy(source: Source, sink: BackupSink, nowMs: number): Promise<void> {
  const { header } = await source.call(KV.method.range, { key: Uint8Array.of(0), countOnly: true });
  const revision = revisionOf({ header });
  sink.restart();
  const chunks = new Chunks(revision, sink);
  const leases = new Set<bigint>();
  const addLeases = async (ids: readonly bigint[]): Promise<void> => {
    const fresh = [...new Set(ids)].filter((id) => id !== 0n && !leases.has(id));
    for (let start = 0; start < fresh.length; start += LEASES_AT_ONCE) {
      const asked = fresh.slice(start, start + LEASES_AT_ONCE).map(async (id) => {
        const { grantedTTL } = await source.call(Lease.method.leaseTimeToLive, { ID: id });
        return { id, ttlSeconds: grantedTTL > 0n ? grantedTTL : ENDED_TTL_SECONDS };
      });
      for (const { id, ttlSeconds } of await Promise.all(asked)) {
        leases.add(id);
        chunks.addLease(id, ttlSeconds);
      }
    }
  };

  // Leases have no history, so they are read first, as near to the revision as can be.
  await addLeases((await source.call(Lease.method.leaseLeases, {})).leases.map(({ ID }) => ID));
  let keys = 0n;
  for await (const page of pagesAt(source, revision)) {
    await addLeases(page.map(({ lease }) => lease));
    for (const record of page) chunks.addKey(record);
    keys += BigInt(page.length);
  }
  const summary = create(BackupSummarySchema, {
    ...{ cluster: header?.clusterId, index: 1n, term: 1n, revision, keys, leases: BigInt(leases.size) },
    ...{
      featureLevel: FEATURE_LEVEL,
      takenAtMs: BigInt(Math.floor(nowMs)),
      source: `etcd ${source.version}`,
    },
  });
  chunks.finish(summary);
}

async function* pagesAt(source: Source, revision: bigint): AsyncGenerator<readonly KeyValue[]> {
  for (let key: Uint8Array = Uint8Array.of(0), limit = PAGE.keysMin; ; ) {
    let page: RangeResponse;
    try {
      const range = { key, rangeEnd: Uint8Array.of(0), revision, limit: BigInt(limit) };
      page = await source.call(KV.method.range, range);
    } catch (error) {
      // Large values may follow small ones, and then a page can be more than either side will take.
      if (limit === PAGE.keysMin || failedWith(error, "compacted") || !isRemote(error)) throw error;
      limit = PAGE.keysMin;
      continue;
    }
    yield page.kvs;
    const last = page.kvs.at(-1);
    if (!page.more || last === undefined) return;
    key = Buffer.concat([last.key, Uint8Array.of(0)]);
    const bytes = page.kvs.reduce((sum, record) => sum + bytesOf(record), 0);
    const fitting = Math.floor((page.kvs.length * PAGE.bytes) / bytes);
    limit = Math.max(PAGE.keysMin, Math.min(fitting, 2 * limit, PAGE.keysMax));
  }
}
