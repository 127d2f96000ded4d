import { splitKey } from "../../../protocol/lock-keys.js";
import type { Capabilities, Holder } from "../../api.js";
import { type Engine, type Following, TIMEOUT_DEFAULT_MS } from "../../engine.js";
import type { UnavailableError } from "../../errors.js";
import { textOf } from "../../kv.js";
import { type MaybeSignal, scoped } from "../../signals.js";
import { AwaitTurnCalls } from "./await-turn.js";
import { grant } from "./claim.js";
import { Failover, type Network } from "./failover.js";
import { RANGE } from "./methods.js";
import { findOldest, holderOf, queueRange } from "./queue.js";
import { Renewals } from "./renewals.js";
import { Requests } from "./requests.js";
import { nextChange, type Services } from "./services.js";
import { EtcdStore } from "./store.js";
import { Watches } from "./watches.js";

/** The rest wait with no lease and no time-out. Thousands that began together would otherwise run out together. */
const JOINING_MAX = 128;

const CAPABILITIES: Capabilities = Object.freeze({
  fairQueue: true,
  kv: true,
  watchHistory: true,
  minTtl: 1000,
  maxTtl: 9_000_000_000_000,
});

export interface EtcdSettings extends Network {
  readonly timeoutMs?: number | undefined;
  readonly signal?: MaybeSignal;
}

/** Finds a member that serves, and logs in. The caller must close the failover. */
export async function openRequests(
  settings: EtcdSettings,
): Promise<{ failover: Failover; requests: Requests }> {
  const { clock, auth, timeoutMs = TIMEOUT_DEFAULT_MS } = settings;
  const failover = new Failover(settings, () => requests.login.forget());
  const requests: Requests = new Requests(settings, failover, timeoutMs, auth);
  try {
    await scoped([settings.signal], async (scope) => {
      scope.after(clock, timeoutMs, () => scope.abort(failover.unreachable()));
      await failover.survey(scope);
      await failover.link(scope);
    });
    if (auth) await scoped([settings.signal], (scope) => requests.login.renew(requests.login.pass, scope));
  } catch (error) {
    failover.close();
    throw error;
  }
  return { failover, requests };
}

/** Makes an engine that touches the world only through its settings, so a simulator can run it too. */
export async function openEtcd(settings: EtcdSettings): Promise<Engine> {
  const { failover, requests } = await openRequests(settings);
  const watches = new Watches(settings, failover, requests);
  const renewals = new Renewals(settings, failover, requests.login);
  const services = {
    clock: settings.clock,
    continuity: failover.continuity,
    requests,
    watches,
    renewals,
    awaitTurn: new AwaitTurnCalls(failover, requests.login),
  };
  return {
    capabilities: CAPABILITIES,
    separateLeases: true,
    joiningMax: JOINING_MAX,
    store: new EtcdStore(requests, watches),
    grant: (request) => grant(services, request),
    async holder(name, signal) {
      const { contender } = await findOldest(name, (page) =>
        requests.send(RANGE, page, { repeatable: true, signal }),
      );
      return contender && holderOf(contender);
    },
    holders: (name, following) => holders(services, name, following),
    close: () => failover.close(),
  };
}

async function* holders(
  services: Services,
  name: string,
  following: Following,
): AsyncGenerator<Holder | undefined> {
  const { signal } = following;
  const onStale = (error: UnavailableError): void => following.onStale?.(error);
  const isInQueue = ({ key }: { key: Uint8Array }): boolean => splitKey(textOf(key))?.name === name;
  for (;;) {
    const { sameProcess } = services.continuity;
    const { contender, revision } = await findOldest(name, (page) =>
      services.requests.sendUntilAnswered(RANGE, page, signal, onStale),
    );
    yield contender && holderOf(contender);
    const since = { revision, sameProcess };
    if (contender) await nextChange(services, { key: contender.key }, since, following);
    else await nextChange(services, queueRange(name), since, following, isInQueue);
  }
}
