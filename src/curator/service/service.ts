import { type Clock, sleep, systemClock } from "../../base/clock.js";
import { messageOf, OptionError } from "../../base/errors.js";
import type { Client, Election, Tenure, TenureEndedError } from "../../client/index.js";
import type { Leader, Service, ServiceOptions } from "../api.js";
import { Log } from "../log.js";
import { A_LOGGER, checkShape, type Shape } from "../options.js";
import { keepFresh, openCertificates } from "./certificates.js";
import { ForwardLimiter } from "./forward-limiter.js";
import { Forwarder } from "./forwarder.js";
import { Leadership } from "./leadership.js";
import { addressesOf, Port } from "./port.js";
import { Router, type RouterHooks } from "./router.js";
import { Serving } from "./serving.js";

const UPLOAD_MAX_MS = 300_000;
/** Followers hear of a resignation a moment late. What they sent on a connection as it closed would get 502. */
const LINGER_MS = 250;

export const COPY_SHAPE: Shape = {
  name: "a string",
  id: "a string",
  listen: "a string",
  advertise: "a string",
  tls: "an object",
  ttl: "a number",
  cleanupTimeout: "a number",
  replaceStale: "true or false",
  logger: A_LOGGER,
};

/**
 * Starts one copy of a leader-elected HTTP service, and resolves once it listens.
 *
 * @example
 * await startService(client, {
 *   name: "greeter",
 *   listen: "http://127.0.0.1:8080",
 *   handler: (tenure) => (request, response) => response.end(`hello from tenure ${tenure.token}`),
 * });
 */
export async function startService(client: Client, options: ServiceOptions): Promise<Service> {
  const shape: Shape = { ...COPY_SHAPE, handler: "a function", upgrade: "a function" };
  checkShape("startService()", options, shape, ["name", "listen", "handler"]);
  return startCopy(client, options, { clock: systemClock, log: new Log(systemClock, options.logger) });
}

export function checkClient(client: Client): void {
  if (typeof client?.election !== "function") {
    throw new OptionError("the first argument must be a client, which connect() resolves to");
  }
}

export interface CopyContext {
  readonly clock: Clock;
  readonly log: Log;
  readonly hooks?: RouterHooks;
  readonly uploadMaxMs?: number;
  /** How many forwarded requests may await an answer at once. Only for a service that answers quickly. */
  readonly forwardsMax?: number;
  readonly onLeader?: (leader: Leader | undefined) => void;
}

export async function startCopy(
  client: Client,
  options: ServiceOptions,
  context: CopyContext,
): Promise<Service> {
  checkClient(client);
  const { clock, log, hooks = {}, uploadMaxMs = UPLOAD_MAX_MS } = context;
  const { name, id, ttl, cleanupTimeout, replaceStale } = options;
  const certificates = await openCertificates(addressesOf(options).listen, options.tls);
  const port = new Port(clock, options, certificates, uploadMaxMs);
  const address = await port.open();
  let election: Election;
  try {
    election = client.election(name, { id, value: address, ttl, cleanupTimeout, replaceStale });
  } catch (error) {
    await port.close();
    throw error;
  }

  const limiter =
    context.forwardsMax === undefined ? undefined : new ForwardLimiter(clock, context.forwardsMax);
  const forwarder = new Forwarder(clock, address, certificates);
  const leadership = new Leadership(clock, log, { id: election.id, address }, (leader) => {
    forwarder.leaderIs(leader?.token);
    limiter?.releaseAll();
    context.onLeader?.(leader);
  });
  const router = new Router(clock, log, leadership, forwarder, limiter, hooks);
  const report = (error: unknown): void =>
    log.warn(error instanceof Error ? error.name : "error", messageOf(error));
  port.serve(options.upgrade !== undefined, (exchange) => void router.take(exchange), report);

  async function leader(tenure: Tenure): Promise<void> {
    tenure.defer(() => {
      if (router.serving?.tenure === tenure) router.serving = undefined;
      logEnd(log, tenure.signal.reason);
    });
    leadership.won(tenure);
    const serving = await Serving.start(tenure, options);
    // A slow start can outlast its tenure, and must not displace the next one's handler.
    if (tenure.signal.aborted) return;
    router.serving = serving;
    leadership.changed.notifyAll();
  }

  const [resign, forget] = [new AbortController(), new AbortController()];
  const observing = leadership.observe(election, forget.signal);
  if (certificates) {
    keepFresh(certificates, { clock, log, signal: forget.signal }, () => port.takeUpCertificates()).catch(
      report,
    );
  }
  let handsOver = false;
  const closed = (async () => {
    await election.run({ leader, onError: report, signal: resign.signal }).catch(report);
    // The port closes only now, so that requests which came meanwhile are passed to the next leader.
    if (handsOver && port.inUse) await sleep(clock, LINGER_MS);
    await port.close();
    forget.abort();
    await observing;
    leadership.changed.notifyAll();
    forwarder.close();
    log.close();
  })();
  const close = (): Promise<void> => {
    handsOver ||= leadership.leads;
    resign.abort();
    return closed;
  };
  return {
    id: election.id,
    address,
    get leader() {
      return leadership.leader;
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

function logEnd(log: Log, { kind, message, key, token, revision }: TenureEndedError): void {
  const fields = { key, token: String(token), revision: String(revision) };
  if (kind === "released") log.info(fields, message);
  else log.warn(`tenure-${kind}`, message, fields);
}
