import { Metrics } from "../api/admin/metrics.js";
import { systemClock } from "../base/clock.js";
import { deferred } from "../base/deferred.js";
import { messageOf, OptionError } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import { systemRandom } from "../base/random.js";
import { endpointOf, isSecure, withPort } from "../base/urls.js";
import { VERSION } from "../base/version.js";
import { Member } from "../member/member.js";
import type { Config } from "./config/config.js";
import { openFileDisk } from "./disk/file-disk.js";
import { warnIfShared } from "./disk/private-files.js";
import { join } from "./join.js";
import { ClientPorts } from "./listeners/client-ports.js";
import { listenOn } from "./listeners/listen.js";
import { ProbePorts } from "./listeners/probe-ports.js";
import { createLogger } from "./logging/logger.js";
import { TcpNetwork } from "./peers/tcp-network.js";
import { openTls } from "./tls/index.js";
import { CertificateReloader } from "./tls/reloader.js";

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
  readonly reloader: CertificateReloader;
  readonly ports: ClientPorts;
  readonly probes: ProbePorts;
  member?: Member;
}

/** Runs a member in this thread, on the real clock, disk and network. Resolves once it listens. */
export async function start(config: Config): Promise<RunningServer> {
  const logger = createLogger(config);
  const disk = await openFileDisk(config.dataDir);
  const probes = new ProbePorts(config, logger);
  const opened: Opened = {
    disk,
    network: new TcpNetwork(logger),
    reloader: new CertificateReloader(logger),
    ports: new ClientPorts(config, logger, probes),
    probes,
  };
  try {
    await opened.ports.probe();
    const tls = await openTls(config, opened.reloader);
    await probes.open(tls.client);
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

    const { name, entry, reachable, nonVoter, settings } = config;
    const metrics = new Metrics(() => opened.reloader.lives);
    const member = await Member.open({
      ...{ name, initialCluster, entry, reachable, nonVoter, settings },
      ...{ disk, network, logger, clock: systemClock, random: systemRandom },
      onWritten: (durationMs) => metrics.written(durationMs),
    });
    opened.member = member;
    network.inbox = member.inbox;
    checkEntry(member, config, logger);

    const warnings = (): string[] => [...opened.reloader.warnings, ...network.faults];
    const boundUrls = await opened.ports.open(member, metrics, tls.client, warnings);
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
    const members = member.members(member.latestConfiguration);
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
async function close({ ports, probes, member, network, reloader, disk }: Opened): Promise<unknown> {
  reloader.close();
  await Promise.all([ports.close(), probes.close()]);
  const error = await member?.stop();
  await network.close();
  await disk.close();
  return error;
}
