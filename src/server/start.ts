import { Metrics } from "../api/admin/metrics.js";
import { adminRoutes } from "../api/admin/routes.js";
import { etcdService } from "../api/etcd/index.js";
import { systemClock } from "../base/clock.js";
import { deferred } from "../base/deferred.js";
import { messageOf, OptionError } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import { systemRandom } from "../base/random.js";
import { endpointOf, isSecure, withPort } from "../base/urls.js";
import { VERSION } from "../base/version.js";
import { Member } from "../member/member.js";
import { type ClientListener, listenForClients } from "./client-listener.js";
import type { Config } from "./config.js";
import { openFileDisk } from "./file-disk.js";
import { openGate } from "./gate.js";
import { Gateway } from "./gateway.js";
import { httpHandler } from "./http.js";
import { join } from "./join.js";
import { listenOn, probe } from "./listen.js";
import { createLogger } from "./logger.js";
import { metricsOnly } from "./metrics-port.js";
import { TcpNetwork } from "./peer/tcp-network.js";
import { warnIfShared } from "./private-files.js";
import { openTls } from "./tls/index.js";
import { CertificateKeeper } from "./tls/keeper.js";

const CLIENT_FLAG = "--listen-client-urls";
const METRICS_FLAG = "--listen-metrics-urls";
const PEER_FLAG = "--listen-peer-urls";

export interface RunningServer {
  readonly clientUrls: readonly string[];
  /** True once the member has caught up with a leader; false if it ends first. */
  readonly ready: Promise<boolean>;
  /** Resolves once ports and directory are free: to the error that stopped the member, if one did. */
  readonly ended: Promise<unknown>;
  /** Begins a clean stop. */
  stop(): void;
}

/** What a server has opened so far. */
interface Opened {
  readonly disk: { close(): Promise<void> };
  readonly network: TcpNetwork;
  readonly keeper: CertificateKeeper;
  readonly listeners: ClientListener[];
  member?: Member;
  gateway?: Gateway;
}

/** Runs a member in this thread, on the real clock, disk and network. Resolves once it listens. */
export async function start(config: Config): Promise<RunningServer> {
  const logger = createLogger(config);
  const disk = await openFileDisk(config.dataDir);
  const opened: Opened = {
    disk,
    network: new TcpNetwork(logger),
    keeper: new CertificateKeeper(logger),
    listeners: [],
  };
  try {
    for (const url of config.listenClientUrls) await listenOn(CLIENT_FLAG, url, probe);
    for (const url of config.listenMetricsUrls) await listenOn(METRICS_FLAG, url, probe);
    const tls = await openTls(config, opened.keeper);
    await warnIfShared(config.dataDir, logger);
    const { network } = opened;
    if (tls.peer) network.useTls(tls.peer);
    let peerPort = 0;
    for (const url of config.listenPeerUrls)
      peerPort = await listenOn(PEER_FLAG, url, (at) => network.listen(at, isSecure(url)));
    const initialCluster = config.initialCluster.map(({ name, peerUrls }) => {
      return {
        name,
        peerUrls: peerUrls.map((url) => (endpointOf(url).port === 0 ? withPort(url, peerPort) : url)),
      };
    });

    const { name, entry, nonVoter, settings } = config;
    const metrics = new Metrics();
    const member = await Member.open({
      ...{ name, initialCluster, entry, nonVoter, settings },
      ...{ disk, network, logger, clock: systemClock, random: systemRandom },
      onWritten: (durationMs) => metrics.written(durationMs),
    });
    opened.member = member;
    network.inbox = member.inbox;
    checkEntry(member, config, logger);

    const gate = openGate(member, logger);
    const service = etcdService(member, gate);
    opened.gateway = new Gateway(service, logger);
    const handlers = {
      service,
      http: httpHandler(adminRoutes(member, metrics, gate), opened.gateway),
      logger,
      hosts: config.hosts,
      limits: config.limits,
    };
    // TLS alone says who the server is, but not who the client is.
    const open = config.allowInsecure || config.tls.client.source.ca !== undefined;
    const servesOthers = open ? undefined : () => false;
    const boundUrls: string[] = [];
    for (const url of config.listenClientUrls) {
      const door = isSecure(url) && { tls: tls.client, servesOthers };
      const listener = await listenOn(CLIENT_FLAG, url, (at) =>
        listenForClients({ ...at, ...handlers, ...door }),
      );
      opened.listeners.push(listener);
      boundUrls.push(withPort(url, listener.port));
    }
    for (const url of config.listenMetricsUrls) {
      const narrowed = {
        service: new Map(),
        http: metricsOnly(handlers.http),
        tls: isSecure(url) ? tls.client : undefined,
      };
      opened.listeners.push(
        await listenOn(METRICS_FLAG, url, (at) => listenForClients({ ...at, ...handlers, ...narrowed })),
      );
    }
    logger.info({ version: VERSION, dataDir: config.dataDir, clientUrls: boundUrls }, "listening");
    return run(member, opened, config, boundUrls, logger);
  } catch (error) {
    await close(opened);
    throw error;
  }
}

function checkEntry(
  member: Member,
  { entry, joinUrls, initialCluster, nonVoter }: Config,
  logger: Logger,
): void {
  if (member.formed) {
    const members = member.members(member.raft.membership.configuration);
    if (nonVoter && members.find(({ id }) => id === member.id)?.role !== "non-voter") {
      logger.warn(
        {},
        "--non-voter is ignored, as the cluster holds this member's role; use `tenure member demote`",
      );
    }
    if (members.length === 1 && (joinUrls.length > 0 || initialCluster.length > 1)) {
      logger.warn(
        {},
        "--join and --initial-cluster are ignored: this data directory is a cluster of its own",
      );
    }
  } else if (
    entry !== "found" &&
    joinUrls.length === 0 &&
    (entry === "wait" || initialCluster.length === 1)
  ) {
    const flag = entry === "wait" ? "--non-voter" : "--initial-cluster-state existing";
    throw new OptionError(`${flag} needs a cluster to enter. Name one of its members with --join CLIENT_URL`);
  }
}

function run(
  member: Member,
  opened: Opened,
  config: Config,
  boundUrls: string[],
  logger: Logger,
): RunningServer {
  const clientUrls = config.advertiseClientUrls ?? boundUrls;
  const joining = new AbortController();
  if (!member.formed && config.joinUrls.length > 0) {
    join(member, config, logger, joining.signal).catch((error) => member.stop(error));
  }
  const stopping = deferred();
  const ended = Promise.race([member.ended, stopping.promise.then(() => member.retire())]).then(async () => {
    joining.abort();
    const error = await close(opened);
    if (error === undefined) logger.info({}, "stopped");
    else logger.error({ cause: messageOf(error) }, "halted");
    return error;
  });
  return { clientUrls, ready: member.advertise(clientUrls), ended, stop: stopping.resolve };
}

/** Clients first, so that their calls in flight still have a member and peers to finish on. */
async function close({ listeners, gateway, member, network, keeper, disk }: Opened): Promise<unknown> {
  keeper.close();
  gateway?.stop();
  await Promise.all(listeners.map((listener) => listener.close()));
  const error = await member?.stop();
  await network.close();
  await disk.close();
  return error;
}
