// The one place where the sources of a member's settings are merged. A new source is one more list of `Setting`.
import { messageOf, OptionError } from "../../base/errors.js";
import type { ServeOptions } from "../../server/options.js";
import { ETCD_ONLY } from "./etcd-flags.js";
import { FLAGS, type Flag, switchArgument } from "./flags.js";

export interface Setting {
  /** The flag, without its dashes. */
  readonly name: string;
  readonly text: string;
  /** As its user wrote it, for messages. */
  readonly origin: string;
}

export interface Merged {
  readonly options: ServeOptions;
  /** One line for each setting that does nothing. None repeats a value, which may be a secret. */
  readonly notices: readonly string[];
}

const BY_NAME = new Map(FLAGS.map((flag) => [flag.name, flag]));

/** etcd has dropped this prefix from many flags, and both spellings are about. */
export function plainName(name: string): string {
  return name.replace(/^experimental-/, "");
}

/** A flag beats a variable. */
export function mergeSources(flags: readonly Setting[], env: NodeJS.ProcessEnv): Merged {
  const { settings, strangers } = etcdVariables(env);
  const winners = new Map([...settings, ...flags].map((setting) => [setting.name, setting]));
  const notices = strangers.length > 0 ? [`ignoring ${strangers.join(", ")}: etcd has no such setting`] : [];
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
    const flag = BY_NAME.get(setting.name);
    const verdict = ETCD_ONLY.get(setting.name)?.(setting.text);
    if (flag)
      options[flag.name.replace(/-(.)/g, (_, letter) => letter.toUpperCase())] = valueFor(flag, setting);
    else if (verdict?.refused) throw new OptionError(`${setting.origin} is not supported: ${verdict.why}`);
    else drop(setting.name, verdict?.why ?? "there is no such setting");
  }
  if (env.TENURE_JOIN_PASSWORD && options.joinPasswordFile === undefined) {
    options.joinPassword = env.TENURE_JOIN_PASSWORD;
  }
  // `configure` checks every value.
  return { options, notices };
}

/** As in etcd, an empty variable is one that is not set. */
function etcdVariables(env: NodeJS.ProcessEnv): { settings: Setting[]; strangers: string[] } {
  const settings: Setting[] = [];
  const strangers: string[] = [];
  for (const [origin, text] of Object.entries(env)) {
    if (!origin.startsWith("ETCD_") || !text) continue;
    const name = plainName(origin.slice("ETCD_".length).toLowerCase().replaceAll("_", "-"));
    const flag = BY_NAME.get(name);
    if (flag ? !flag.own : ETCD_ONLY.has(name)) settings.push({ name, text, origin });
    else strangers.push(origin);
  }
  return { settings, strangers };
}

function valueFor({ value, parse }: Flag, { text, origin }: Setting): unknown {
  try {
    return (parse ?? (value === undefined ? switchArgument : String))(text);
  } catch (error) {
    throw new OptionError(`${origin}: ${JSON.stringify(text)} is invalid. ${messageOf(error)}`);
  }
}
