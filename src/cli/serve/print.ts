// --print-config: the merged settings, as a file that gives them again.
import type { Config } from "../../server/config/config.js";
import { printable } from "../output.js";
import { FLAG_GROUPS, FLAGS, type Flag } from "./flags.js";
import { optionName } from "./setting.js";
import type { Merged } from "./sources.js";
import { JOIN_PASSWORD } from "./variables.js";

const UNITS = Object.entries({ h: 3_600_000, m: 60_000, s: 1000 });
const COMMENT_COLUMN = 56;

/** A default is a comment, so that it goes on following the machine and the release. */
export function configAsYaml(merged: Merged, config: Config): string {
  const lineOf = (flag: Flag): string => {
    const origin = merged.origins.get(flag.name);
    if (origin === undefined) return `# ${flag.name}: ${defaultOf(flag, config)}`.trimEnd();
    const source = origin.replace(`${flag.name} at `, "");
    return `${`${flag.name}: ${JSON.stringify(valueFor(flag, merged))}`.padEnd(COMMENT_COLUMN)} # ${source}`;
  };
  const lines = [
    "# A setting in a comment has its default.",
    ...Object.entries(FLAG_GROUPS).flatMap(([heading, flags]) => ["", `## ${heading}`, ...flags.map(lineOf)]),
    "",
    ...(merged.options.joinPassword === undefined ? [] : [`# ${JOIN_PASSWORD} is set, and not shown.`]),
    ...merged.notices.map((notice) => `# ${notice}`),
  ];
  return `${lines
    .map((line) => printable(line))
    .join("\n")
    .trimEnd()}\n`;
}

/** For `--json`: the settings that were given, and the source of each. */
export function configAsObject(merged: Merged): object {
  const given = FLAGS.filter(({ name }) => merged.origins.has(name));
  return {
    settings: Object.fromEntries(given.map((flag) => [flag.name, valueFor(flag, merged)])),
    sources: Object.fromEntries(merged.origins),
    notices: merged.notices,
  };
}

function valueFor(flag: Flag, { options }: Merged): unknown {
  const value: unknown = Reflect.get(options, optionName(flag.name));
  if (typeof value !== "number" || !["<duration>", "<seconds>"].includes(flag.value ?? "")) return value;
  const [unit, unitMs] = UNITS.find(([, unitMs]) => value >= unitMs && value % unitMs === 0) ?? ["ms", 1];
  return `${value / unitMs}${unit}`;
}

function defaultOf({ name, value, help }: Flag, config: Config): string {
  const computed: Readonly<Record<string, unknown>> = {
    "data-dir": config.dataDir,
    "listen-client-urls": config.listenClientUrls,
    "listen-peer-urls": config.listenPeerUrls,
    "quota-backend-bytes": config.settings.quotaBytes,
  };
  const described = /\(default[^:]*: ([^;)]*)/.exec(help)?.[1];
  return String(computed[name] ?? described ?? (value === undefined ? false : ""));
}
