import { messageOf } from "../../../base/errors.js";
import type { HeldClaim } from "../../engine.js";
import type { Ending } from "../../errors.js";
import { follow } from "./follow.js";
import type { Requests } from "./requests.js";
import type { Session } from "./session.js";
import { ConsulStore } from "./store.js";
import type { Snapshot, Stored } from "./wire.js";

/** Ends the lease as soon as the key is lost. `entry` is the key as the session was found to hold it. */
export function watchHeldKey(requests: Requests, session: Session, entry: Stored): HeldClaim {
  const { key, createRevision: token } = entry;
  const { lease } = session;
  const endIfLost = (snapshot: Snapshot): void => {
    const ending = lossIn(snapshot, token, session.id);
    if (ending) lease.end(ending);
  };
  const watchKey = async (): Promise<void> => {
    const reading = { signal: lease.signal, staleMaxMs: session.ttlMs };
    for await (const snapshot of follow(requests, { key, prefix: false }, reading)) endIfLost(snapshot);
  };
  endIfLost({ entries: [entry], index: entry.modRevision });
  watchKey().catch((error) => {
    lease.end({ kind: "refused", detail: `its key could not be watched: ${messageOf(error)}` });
  });
  const checks = [
    { Verb: "check-session", Key: key, Session: session.id },
    { Verb: "check-index", Key: key, Index: token },
  ] as const;
  return { token, lease, store: new ConsulStore(requests, { lease, checks }) };
}

function lossIn(
  { entries: [entry], index: revision }: Snapshot,
  token: bigint,
  session: string,
): Ending | undefined {
  // A Consul that was wiped may give another session the same index.
  if (entry?.modRevision === token && entry.session === session) return undefined;
  const at = `at revision ${revision}`;
  if (entry?.createRevision !== token) return { kind: "deleted", detail: `its key was gone ${at}`, revision };
  if (entry.session) return { kind: "deleted", detail: `its key was overwritten ${at}`, revision };
  const cause = "Consul ends a session that is destroyed, is not renewed, or whose node leaves or is removed";
  return { kind: "revoked", detail: `its session had lost the key ${at}; ${cause}`, revision };
}
