// Reads single options. `serve()` is also called from plain JavaScript, so no type is taken on trust.
import { formatDuration } from "../../base/duration.js";
import { OptionError } from "../../base/errors.js";
import type { ServeOptions } from "./options.js";

export type OptionName = keyof ServeOptions;

const PERIOD_MAX_MS = 365 * 24 * 3_600_000;
const KNOWN: Record<OptionName, true> = {
  name: true,
  dataDir: true,
  listenClientUrls: true,
  advertiseClientUrls: true,
  listenPeerUrls: true,
  initialAdvertisePeerUrls: true,
  initialCluster: true,
  initialClusterState: true,
  initialRevision: true,
  join: true,
  nonVoter: true,
  autopilotDeadAfter: true,
  allowInsecure: true,
  quotaBackendBytes: true,
  autoCompactionRetention: true,
  logLevel: true,
  listenMetricsUrls: true,
  joinCacert: true,
  joinCert: true,
  joinKey: true,
  joinUser: true,
  joinPassword: true,
  joinPasswordFile: true,
  hostWhitelist: true,
  authTokenTtl: true,
  bcryptCost: true,
  maxConcurrentStreams: true,
  maxRequestBytes: true,
  maxTxnOps: true,
  watchProgressNotifyInterval: true,
  scrubInterval: true,
  certFile: true,
  keyFile: true,
  trustedCaFile: true,
  clientCertAuth: true,
  clientCrlFile: true,
  clientCertAllowedHostname: true,
  peerCertFile: true,
  peerKeyFile: true,
  peerClientCertFile: true,
  peerClientKeyFile: true,
  peerTrustedCaFile: true,
  peerClientCertAuth: true,
  peerCrlFile: true,
  peerCertAllowedCn: true,
  peerCertAllowedHostname: true,
  peerSkipClientSanVerification: true,
  tlsMinVersion: true,
  tlsMaxVersion: true,
  cipherSuites: true,
};

export function checkNames(options: ServeOptions): void {
  const unknown = Object.keys(options).find((key) => !Object.hasOwn(KNOWN, key));
  if (unknown === undefined) return;
  throw new OptionError(
    `there is no option ${JSON.stringify(unknown)}; there are ${Object.keys(KNOWN).join(", ")}`,
  );
}

export function flagOf(name: OptionName): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function textOf(options: ServeOptions, name: OptionName): string | undefined {
  const value = options[name];
  if (value === undefined || (typeof value === "string" && value.trim() !== "")) return value;
  throw new OptionError(`${flagOf(name)} needs a text that is not empty`);
}

export function listOf(options: ServeOptions, name: OptionName): string[] {
  const items = textOf(options, name)?.split(",") ?? [];
  if (items.every((item) => item.trim() !== "")) return items.map((item) => item.trim());
  throw new OptionError(`${flagOf(name)} has an empty item`);
}

export function switchOf(options: ServeOptions, name: OptionName): boolean {
  const value = options[name] ?? false;
  if (typeof value === "boolean") return value;
  throw new OptionError(`${flagOf(name)} is true or false`);
}

export function countOf(
  options: ServeOptions,
  name: OptionName,
  least: number,
  most: number,
): number | undefined {
  const value = options[name];
  if (value === undefined) return undefined;
  if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= most) return value;
  throw new OptionError(`${flagOf(name)} is a whole number from ${least} to ${most}`);
}

/** In milliseconds. */
export function periodOf(options: ServeOptions, name: OptionName, leastMs: number): number | undefined {
  const value = options[name];
  if (value === undefined || (typeof value === "number" && value >= leastMs && value <= PERIOD_MAX_MS))
    return value;
  throw new OptionError(
    `${flagOf(name)} is a duration from ${formatDuration(leastMs)} to ${formatDuration(PERIOD_MAX_MS)}`,
  );
}

/** Refuses an option that would silently do nothing without another. */
export function needs(options: ServeOptions, needed: OptionName, ...dependents: OptionName[]): void {
  const given = dependents.find((name) => options[name]);
  if (given && !options[needed]) throw new OptionError(`${flagOf(given)} needs ${flagOf(needed)}`);
}
