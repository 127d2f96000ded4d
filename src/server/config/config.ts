import { resolve } from "node:path";
import { OptionError } from "../../base/errors.js";
import { checkName, endpointOf, isLoopback, isWildcard, parseUrls } from "../../base/urls.js";
import { MEMBERS_MAX } from "../../member/membership/edits.js";
import type { EntryMode } from "../../member/peers/formation.js";
import type { Founder } from "../../member/peers/founders.js";
import type { Settings } from "../../member/settings.js";
import type { KnownHosts } from "../listeners/browser-guard.js";
import { type TlsConfig, tlsConfigOf } from "../tls/config.js";
import { checkClientUrls, checkPeerUrls } from "./exposure.js";
import { type JoinAccess, joinAccessOf } from "./join-access.js";
import { checkNames, listOf, switchOf } from "./option-values.js";
import type { ServeOptions } from "./options.js";
import { settingsOf, type Tuning, tuningOf } from "./tuning.js";

/** Options with every default filled in and every value checked. */
export interface Config extends Tuning {
  readonly name: string;
  readonly dataDir: string;
  readonly listenClientUrls: readonly string[];
  /** Undefined for "wherever it listens", which is known only after binding a port of 0. */
  readonly advertiseClientUrls: readonly string[] | undefined;
  readonly listenPeerUrls: readonly string[];
  readonly listenMetricsUrls: readonly string[];
  readonly allowInsecure: boolean;
  readonly tls: TlsConfig;
  readonly hosts: KnownHosts;
  readonly initialCluster: readonly Founder[];
  readonly entry: EntryMode;
  /** Other machines may reach the peer port. */
  readonly reachable: boolean;
  readonly joinUrls: readonly string[];
  readonly joinAccess: JoinAccess;
  readonly nonVoter: boolean;
  readonly settings: Settings;
  readonly logLevel: NonNullable<ServeOptions["logLevel"]>;
}

const LOG_LEVELS = ["info", "warn", "error", "silent"];

export function configure(options: ServeOptions): Config {
  checkNames(options);
  const { name = "default", dataDir = `${name}.tenure`, logLevel = "warn" } = options;
  checkName("--name", name);
  if (typeof dataDir !== "string" || dataDir === "") throw new OptionError("--data-dir needs a path");
  if (!LOG_LEVELS.includes(logLevel)) throw new OptionError(`--log-level is one of ${LOG_LEVELS.join(", ")}`);

  const tls = tlsConfigOf(options);
  const allowInsecure = switchOf(options, "allowInsecure");
  const listenClientUrls = listenClientUrlsOf(options);
  const listenPeerUrls = listenPeerUrlsOf(options);
  const listenMetricsUrls =
    options.listenMetricsUrls === undefined
      ? []
      : parseUrls("--listen-metrics-urls", options.listenMetricsUrls);
  checkClientUrls(listenClientUrls, listenMetricsUrls, options);
  checkPeerUrls(listenPeerUrls, options);
  const clientUrls = advertised("--advertise-client-urls", options.advertiseClientUrls ?? listenClientUrls);
  const peerUrls = advertised(
    "--initial-advertise-peer-urls",
    options.initialAdvertisePeerUrls ?? listenPeerUrls,
  );
  const shared = listenPeerUrls.find((url) => listenClientUrls.includes(url) && endpointOf(url).port !== 0);
  if (shared !== undefined) {
    throw new OptionError(
      `--listen-client-urls and --listen-peer-urls both name ${shared}. Give each its own port`,
    );
  }
  const joinUrls = options.join === undefined ? [] : parseUrls("--join", options.join);
  const whitelist = listOf(options, "hostWhitelist").map((host) => host.toLowerCase());
  const ownHosts = [...listenClientUrls, ...clientUrls, ...listenMetricsUrls].map(
    (url) => endpointOf(url).host,
  );
  const self = { name, peerUrls };
  // No earlier cluster can know a port that the system has yet to pick.
  const unknownPort = peerUrls.every((url) => endpointOf(url).port === 0);
  return {
    ...{ name, dataDir: resolve(dataDir), listenClientUrls, listenPeerUrls, logLevel },
    advertiseClientUrls: options.advertiseClientUrls === undefined ? undefined : clientUrls,
    initialCluster:
      options.initialCluster === undefined
        ? [self]
        : founders(options.initialCluster, self, options.initialClusterState),
    entry: entryOf(options),
    reachable: isReachable(listenPeerUrls, peerUrls),
    joinUrls,
    joinAccess: joinAccessOf(options, joinUrls),
    ...{ listenMetricsUrls, allowInsecure, tls },
    hosts: { names: [...ownHosts, ...whitelist], always: whitelist.length > 0 },
    ...tuningOf(options),
    nonVoter: options.nonVoter === true,
    settings: { ...settingsOf(options), ...(unknownPort && { foundAfterMs: 0 }) },
  };
}

/** A port that is advertised and not listened on belongs to a proxy or a tunnel, which may lead anywhere. */
function isReachable(listenUrls: readonly string[], advertisedUrls: readonly string[]): boolean {
  const ports = listenUrls.map((url) => endpointOf(url).port);
  return (
    ![...listenUrls, ...advertisedUrls].every(isLoopback) ||
    advertisedUrls.some((url) => !ports.includes(endpointOf(url).port))
  );
}

function entryOf({
  join,
  initialCluster,
  initialClusterState = "new",
  nonVoter = false,
}: ServeOptions): EntryMode {
  if (typeof nonVoter !== "boolean") throw new OptionError("--non-voter is true or false");
  if (!["new", "existing"].includes(initialClusterState))
    throw new OptionError("--initial-cluster-state is new or existing");
  if (join !== undefined) {
    if (initialCluster === undefined) return "wait";
    throw new OptionError("--join takes the place of --initial-cluster. Give one of them");
  }
  if (initialClusterState === "existing") return "ask";
  // A founder is a voter, so this directory must already belong to a cluster.
  return nonVoter ? "wait" : "found";
}

function listenClientUrlsOf({ listenClientUrls, certFile }: ServeOptions): string[] {
  return parseUrls("--listen-client-urls", listenClientUrls ?? local(2379, certFile));
}

export function listenPeerUrlsOf(options: ServeOptions): string[] {
  const port = listenClientUrlsOf(options).every((url) => endpointOf(url).port === 0) ? 0 : 2380;
  return parseUrls("--listen-peer-urls", options.listenPeerUrls ?? local(port, options.peerCertFile));
}

function local(port: number, certificate?: string): string {
  return `${certificate === undefined ? "http" : "https"}://127.0.0.1:${port}`;
}

function advertised(flag: string, given: string | readonly string[]): string[] {
  const urls = parseUrls(flag, given);
  const wildcard = urls.find(isWildcard);
  if (wildcard === undefined) return urls;
  throw new OptionError(`others cannot reach this member at ${wildcard}. Give its real address with ${flag}`);
}

function founders(text: string, self: Founder, state = "new"): Founder[] {
  const urlsByName = new Map<string, string[]>();
  const taken = new Set<string>();
  for (const item of String(text).split(",")) {
    const [, name, given] = /^\s*([^=]*?)\s*=(.*)$/s.exec(item) ?? [];
    if (name === undefined || given === undefined) {
      throw new OptionError(
        `--initial-cluster: ${JSON.stringify(item)} is not NAME=URL, such as a=${local(2380)}`,
      );
    }
    // `etcdctl member add` prints the other members that have not started with no name.
    if (name === "" && state === "existing") continue;
    checkName("--initial-cluster", name);
    for (const url of parseUrls("--initial-cluster", given)) {
      if (taken.has(url)) throw new OptionError(`--initial-cluster names ${url} twice`);
      taken.add(url);
      urlsByName.set(name, [...(urlsByName.get(name) ?? []), url]);
    }
  }

  const listed = urlsByName.get(self.name);
  if (listed === undefined) {
    const names = [...urlsByName.keys()].join(", ");
    throw new OptionError(`--initial-cluster has no member "${self.name}". Set --name to one of ${names}`);
  }
  if (listed.toSorted().join() !== self.peerUrls.toSorted().join()) {
    throw new OptionError(
      `--initial-cluster has "${self.name}" at ${listed.join()}, but it is at ${self.peerUrls.join()}. Make ` +
        "--listen-peer-urls, or else --initial-advertise-peer-urls, agree with it",
    );
  }
  if (urlsByName.size > MEMBERS_MAX) {
    throw new OptionError(
      `--initial-cluster has ${urlsByName.size} members; the most is ${MEMBERS_MAX}. Use 3 or 5`,
    );
  }
  const vague = [...taken].find((url) => isWildcard(url) || endpointOf(url).port === 0);
  if (vague !== undefined && urlsByName.size > 1) {
    throw new OptionError(
      `--initial-cluster: no member can be reached at ${vague}. Give its real address and port`,
    );
  }
  return [...urlsByName].map(([name, peerUrls]) => ({ name, peerUrls }));
}
