import type { Capabilities, Client, Holder } from "../../api.js";
import { createClient } from "../../client.js";
import type { Engine, Following } from "../../engine.js";
import type { UnavailableError } from "../../errors.js";
import { type MaybeSignal, scoped } from "../../signals.js";
import { campaign } from "./campaign.js";
import { Failover, type Network } from "./failover.js";
import { RANGE } from "./methods.js";
import { findOldest, holderOf, queueRange } from "./queue.js";
import { Renewals } from "./renewals.js";
import { Requests } from "./requests.js";
import { nextChange, type Services } from "./services.js";
import { EtcdStore } from "./store.js";
import { Turns } from "./turns.js";
import { Watches } from "./watches.js";
import { Window } from "./window.js";

const TIMEOUT_DEFAULT_MS = 10_000;
/** The rest wait with no lease and no time-out. Thousands that began together would otherwise run out together. */
const JOINING_MAX = 128;
const SLASH = "/".charCodeAt(0);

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
  readonly processName?: string;
  readonly warn?: (error: unknown) => void;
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

/** Makes a client that touches the world only through its settings, so a simulator can run it too. */
export async function connectEtcd(settings: EtcdSettings): Promise<Client> {
  const { clock, random, processName = "client", warn = () => {} } = settings;
  const { failover, requests } = await openRequests(settings);
  const watches = new Watches(settings, failover, requests);
  const renewals = new Renewals(settings, failover, requests.login);
  const services = {
    clock,
    continuity: failover.continuity,
    requests,
    watches,
    renewals,
    joining: new Window(JOINING_MAX),
    turns: new Turns(failover, requests.login),
  };
  const engine: Engine = {
    capabilities: CAPABILITIES,
    store: new EtcdStore(requests, watches),
    campaign: (request) => campaign(services, request),
    async holder(name, signal) {
      const { contender } = await findOldest(name, (page) =>
        requests.send(RANGE, page, { repeatable: true, signal }),
      );
      return contender && holderOf(contender);
    },
    holders: (name, following) => holders(services, name, following),
    close: () => failover.close(),
  };
  return createClient({ engine, clock, random, processName, warn });
}

async function* holders(
  services: Services,
  name: string,
  following: Following,
): AsyncGenerator<Holder | undefined> {
  const { signal } = following;
  const onStale = (error: UnavailableError): void => following.onStale?.(error);
  const queue = queueRange(name);
  for (;;) {
    const { sameProcess } = services.continuity;
    const { contender, revision } = await findOldest(name, (page) =>
      services.requests.insist(RANGE, page, signal, onStale),
    );
    yield contender && holderOf(contender);
    const since = { revision, sameProcess };
    if (contender) await nextChange(services, { key: contender.key }, since, following);
    else
      await nextChange(
        services,
        queue,
        since,
        following,
        ({ key }) => !key.includes(SLASH, queue.key.length),
      );
  }
}
