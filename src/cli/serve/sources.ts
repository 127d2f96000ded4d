// The one place where the sources of a member's settings are merged.
import { messageOf, OptionError } from "../../base/errors.js";
import type { ServeOptions } from "../../server/config/options.js";
import { ETCD_ONLY } from "./etcd-flags.js";
import { type Flag, isList, listArgument, switchArgument } from "./flags.js";
import { FLAG_BY_NAME, optionName, type Setting } from "./setting.js";
import { JOIN_PASSWORD, readVariables } from "./variables.js";

export interface Merged {
  readonly options: ServeOptions;
  /** Where each option came from, by its flag's name. */
  readonly origins: ReadonlyMap<string, string>;
  /** One line for each setting that does nothing. None repeats a value, which may be a secret. */
  readonly notices: readonly string[];
}

/** Merges the flags, the variables and the file that any of them names. */
export async function readSources(flags: readonly Setting[], env: NodeJS.ProcessEnv): Promise<Merged> {
  const given = [
    ...readVariables("ETCD_", env).settings,
    ...readVariables("TENURE_", env).settings,
    ...flags,
  ];
  const path = given.findLast(({ name }) => name === "config-file")?.text;
  return mergeSources(flags, env, path ? await (await import("./file.js")).readConfigFile(path) : []);
}

/** etcd reads no variable once it has a file. So its variables rank below the file, which then means what it meant. */
export function mergeSources(
  flags: readonly Setting[],
  env: NodeJS.ProcessEnv,
  file: readonly Setting[] = [],
): Merged {
  const [etcd, tenure] = [readVariables("ETCD_", env), readVariables("TENURE_", env)];
  const weakestFirst = [...etcd.settings, ...file, ...tenure.settings, ...flags];
  const winners = new Map(weakestFirst.map((setting) => [setting.name, setting]));
  winners.delete("config-file");
  const notices = [...etcd.notices, ...tenure.notices];
  const drop = (name: string, why: string): void => {
    const setting = winners.get(name);
    if (setting) notices.push(`ignoring ${setting.origin}: ${why}`);
    winners.delete(name);
  };
  if (winners.get("auto-compaction-mode")?.text === "revision")
    drop("auto-compaction-retention", "it counts revisions");
  if (winners.get("host-whitelist")?.text === "*")
    drop("host-whitelist", "* would let any web page in; list the names");

  const options: Record<string, unknown> = { logLevel: "info" };
  for (const setting of winners.values()) {
    const flag = FLAG_BY_NAME.get(setting.name);
    const verdict = ETCD_ONLY.get(setting.name)?.(setting.text);
    if (flag) options[optionName(flag.name)] = valueFor(flag, setting);
    else if (verdict?.refused) throw new OptionError(`${setting.origin} is not supported: ${verdict.why}`);
    else drop(setting.name, verdict?.why ?? "there is no such setting");
  }
  if (env[JOIN_PASSWORD] && options.joinPasswordFile === undefined) options.joinPassword = env[JOIN_PASSWORD];
  // `configure` checks every value.
  return { options, notices, origins: new Map([...winners].map(([name, { origin }]) => [name, origin])) };
}

/** The server names each setting by its flag. This adds where those that were no flags are written. */
export function withOrigins(error: unknown, { origins }: Merged): unknown {
  if (!(error instanceof OptionError)) return error;
  const places = [...new Set(error.message.match(/--[a-z-]+/g))].flatMap((flag) => {
    const origin = origins.get(flag.slice(2));
    return origin === undefined || origin.startsWith("--") ? [] : [`\n  ${flag} comes from ${origin}`];
  });
  return new OptionError(error.message + places.join(""));
}

function valueFor(flag: Flag, { text, origin }: Setting): unknown {
  const plain = flag.value === undefined ? switchArgument : isList(flag) ? listArgument : String;
  try {
    return (flag.parse ?? plain)(text);
  } catch (error) {
    throw new OptionError(`${origin}: ${JSON.stringify(text)} is invalid. ${messageOf(error)}`);
  }
}
