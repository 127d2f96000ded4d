import type { Capabilities, Holder } from "../../api.js";
import type { Engine, Following } from "../../engine.js";
import type { MaybeSignal } from "../../signals.js";
import { ConsulClaim } from "./claim.js";
import { follow } from "./follow.js";
import { keyText } from "./keys.js";
import { holderOf, lockSpan, TTL_RANGE_MS } from "./lock-key.js";
import { type Network, Requests } from "./requests.js";
import { infoRequest, Session } from "./session.js";
import { ConsulStore } from "./store.js";
import { indexOf, readRequest, snapshotOf } from "./wire.js";

const CAPABILITIES: Capabilities = Object.freeze({
  fairQueue: false,
  kv: true,
  watchHistory: false,
  minTtl: TTL_RANGE_MS.min,
  maxTtl: TTL_RANGE_MS.max,
});

/** Asking for it takes a quorum and a known ACL token, but no permission. */
const NO_SESSION = "00000000-0000-0000-0000-000000000000";

export interface ConsulSettings extends Network {
  readonly signal?: MaybeSignal;
}

/** Makes an engine that touches the world only through its settings, and owns their transport. */
export async function openConsul(settings: ConsulSettings): Promise<Engine> {
  const requests = new Requests(settings);
  try {
    indexOf(await requests.askFirst(infoRequest(NO_SESSION), settings.signal));
  } catch (error) {
    requests.close();
    throw error;
  }
  return {
    capabilities: CAPABILITIES,
    separateLeases: true,
    store: new ConsulStore(requests),
    checkName: (name) => void keyText(Buffer.from(lockSpan(name).key)),
    async grant({ name, ttlMs, signal }) {
      const session = await Session.open(requests, lockSpan(name).key, ttlMs, signal);
      return {
        lease: session.lease,
        claim: (request) => new ConsulClaim(requests, session, request),
        revoke: () => session.close(),
      };
    },
    async holder(name, signal) {
      const [entry] = snapshotOf(await requests.ask(readRequest(lockSpan(name)), { signal })).entries;
      return entry?.session ? holderOf(entry) : undefined;
    },
    holders: (name, following) => holders(requests, name, following),
    close: () => requests.close(),
  };
}

async function* holders(
  requests: Requests,
  name: string,
  following: Following,
): AsyncGenerator<Holder | undefined> {
  let last: { readonly hold: string; readonly token: bigint } | undefined;
  for await (const { entries } of follow(requests, lockSpan(name), following)) {
    const [entry] = entries;
    if (!entry?.session) {
      last = undefined;
      yield undefined;
      continue;
    }
    const holder = holderOf(entry);
    const hold = `${entry.session} ${entry.createRevision}`;
    // A plain put resets the count of acquires, which is part of another program's token.
    if (last?.hold !== hold || holder.token > last.token) last = { hold, token: holder.token };
    yield { ...holder, token: last.token };
  }
}
