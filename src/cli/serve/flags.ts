// The flags of `tenure serve`. Each sets the option of `serve()` that has its name in camel case.
import { InvalidArgumentError } from "commander";
import { durationArgument } from "../options.js";
import { nearest } from "./nearest.js";

export interface Flag {
  readonly name: string;
  /** What its value is called. A switch has none. */
  readonly value?: string;
  readonly help: string;
  /** Default: the text as it is, or for a switch `switchArgument`. */
  readonly parse?: (text: string) => unknown;
  /** etcd does not have it, so no `ETCD_` variable sets it. */
  readonly own?: true;
}

/** Go's spellings. */
export function switchArgument(text: string): boolean {
  if (/^(1|t|true|0|f|false)$/i.test(text)) return /^[1t]/i.test(text);
  throw new InvalidArgumentError("Write true or false.");
}

export function isList({ value = "" }: Flag): boolean {
  return ["<urls>", "<list>", "<hosts>", "<names>"].includes(value);
}

/** Items stand between commas or on lines. An empty one stays, to be refused: it may be an unset variable. */
export function listArgument(text: string): string {
  const items = text.trim().split(/,\s*|\n\s*,?/);
  return items.map((item) => item.trim().replace(/(?<=:\d+)\/$/, "")).join();
}

/** `1048576`, `1MiB`, `1 Mi` or `1 MB`, of which the last is a million. */
function bytes(text: string): number {
  const [, amount, prefix = "", binary] =
    /^(\d[\d_.e+]*)\s*(?:([kmg])(i)?b|b)?$/i.exec(text.replace(/i$/, "iB")) ?? [];
  const scale = (binary ? 1024 : 1000) ** " kmg".indexOf(prefix.toLowerCase() || " ");
  const value = Number(amount?.replaceAll("_", "")) * scale;
  if (Number.isNaN(value))
    throw new InvalidArgumentError("Write a number of bytes, or a size such as 512MiB.");
  return scale === 1 ? value : Math.round(value);
}

const oneOf =
  (...choices: string[]) =>
  (text: string): string => {
    const near = nearest(text, choices);
    if (near?.toLowerCase() === text.toLowerCase()) return near;
    throw new InvalidArgumentError(
      `It is one of ${choices.join(", ")}.${near ? ` Did you mean ${near}?` : ""}`,
    );
  };

/** As in etcd, a bare number counts hours. */
const retention = (text: string): number => durationArgument(/^\d+$/.test(text) ? `${text}h` : text);
const durationOrOff = (text: string): number => (/^off$/i.test(text) ? 0 : durationArgument(text));
const seconds = (text: string): number => durationArgument(/^\d+$/.test(text) ? `${text}s` : text);
const LEVELS = new Map(Object.entries({ debug: "info", panic: "error", fatal: "error" }));

const flag = (usage: string, help: string, parse?: Flag["parse"]): Flag => {
  const [name = "", value] = usage.split(" ");
  return { name, help, ...(value && { value }), ...(parse && { parse }) };
};
const own = (...parts: Parameters<typeof flag>): Flag => ({ ...flag(...parts), own: true });

/** By their heading in the help. */
export const FLAG_GROUPS: Readonly<Record<string, readonly Flag[]>> = {
  Member: [
    flag("name <name>", "this member's name (default: default)"),
    flag("data-dir <path>", "where the log and snapshots live (default: <name>.tenure)"),
    flag("listen-client-urls <urls>", "where to listen for clients (default: http://127.0.0.1:2379)"),
    flag("advertise-client-urls <urls>", "where clients can reach it (default: the listen URLs)"),
    flag("listen-peer-urls <urls>", "where to listen for members (default: http://127.0.0.1:2380)"),
    flag("initial-advertise-peer-urls <urls>", "where members can reach it (default: the listen URLs)"),
    flag("listen-metrics-urls <urls>", "more ports, for metrics and health alone"),
    flag(
      "log-level <level>",
      "info, warn, error or silent (default: info)",
      (text) => LEVELS.get(text.toLowerCase()) ?? oneOf("info", "warn", "error", "silent")(text),
    ),
  ],
  Cluster: [
    flag("initial-cluster <list>", "every founding member, as NAME=URL,... (default: this one alone)"),
    flag(
      "initial-cluster-state <state>",
      "new, or existing to take a place that was added (default: new)",
      oneOf("new", "existing"),
    ),
    own(
      "initial-revision <revision>",
      "count a new cluster's revisions from here with no jumps, as etcd does (default: follow the clock)",
      Number,
    ),
    own("join <urls>", "join the cluster at this client URL; harmless to repeat on a restart"),
    own("join-cacert <file>", "the CA of the members at --join (default: this member's)"),
    own("join-cert <file>", "the certificate to show them (default: --cert-file)"),
    own("join-key <file>", "its key"),
    own("join-user <name>", "who to join as, where authentication is enabled"),
    own("join-password-file <file>", "holds that user's password; or set TENURE_JOIN_PASSWORD"),
    own("non-voter", "join to replicate and serve, but never to vote"),
    own(
      "autopilot-dead-after <duration>",
      "remove a member silent this long; 0 or off: never (default: 10m)",
      durationOrOff,
    ),
  ],
  Limits: [
    own(
      "scrub-interval <duration>",
      "how often to compare all state and re-read the files; 0 or off: never (default: 5m)",
      durationOrOff,
    ),
    flag("max-request-bytes <bytes>", "of a write (default: 1.5 MiB; at most 10 MiB)", bytes),
    flag("max-txn-ops <count>", "in each list of a transaction (default: 128; at most 8192)", Number),
    flag(
      "watch-progress-notify-interval <duration>",
      "between notices to an idle watch (default: 10m)",
      durationArgument,
    ),
    flag(
      "quota-backend-bytes <bytes>",
      "the most live data to hold (default: what fits, up to 2 GiB)",
      bytes,
    ),
    flag("auto-compaction-retention <duration>", "how much history to keep (default: 1h)", retention),
    flag(
      "max-concurrent-streams <count>",
      "calls open at once on a connection (default and most: 16384)",
      Number,
    ),
  ],
  Security: [
    own("allow-insecure", "listen beyond loopback, though there is no authentication"),
    flag("cert-file <file>", "the certificate of https:// client URLs"),
    flag("key-file <file>", "its key"),
    flag("trusted-ca-file <file>", "require of every client a certificate that this CA signed"),
    flag("client-cert-auth", "take a client certificate's common name as its user"),
    flag("client-crl-file <file>", "client certificates that have been revoked"),
    flag("client-cert-allowed-hostname <hosts>", "a client's certificate must be for one of these"),
    flag("peer-cert-file <file>", "the certificate to show other members"),
    flag("peer-key-file <file>", "its key"),
    flag("peer-client-cert-file <file>", "another to show when dialling them"),
    flag("peer-client-key-file <file>", "its key"),
    flag("peer-trusted-ca-file <file>", "require of every peer a certificate that this CA signed"),
    flag("peer-client-cert-auth", "insist on --peer-trusted-ca-file"),
    flag("peer-crl-file <file>", "peer certificates that have been revoked"),
    flag("peer-cert-allowed-cn <names>", "a peer's certificate must have one of these common names"),
    flag("peer-cert-allowed-hostname <hosts>", "a peer's certificate must be for one of these"),
    flag("peer-skip-client-san-verification", "let a peer come from an address that its certificate lacks"),
    flag("tls-min-version <version>", "TLS1.2 or TLS1.3 (default: TLS1.2)", oneOf("TLS1.2", "TLS1.3")),
    flag("tls-max-version <version>", "TLS1.2 or TLS1.3 (default: TLS1.3)", oneOf("TLS1.2", "TLS1.3")),
    flag("cipher-suites <names>", "for TLS 1.2 (default: Node's)"),
    flag("host-whitelist <hosts>", "more names by which plain HTTP clients know this member"),
    flag("auth-token-ttl <seconds>", "how long a login lasts (default: 300)", seconds),
    flag("bcrypt-cost <cost>", "of hashing a new password, from 4 to 14 (default: 10)", Number),
  ],
};

export const FLAGS: readonly Flag[] = Object.values(FLAG_GROUPS).flat();
