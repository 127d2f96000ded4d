import { ETCD_ONLY } from "./etcd-flags.js";
import { FLAGS } from "./flags.js";

/** One value from one source. */
export interface Setting {
  /** The flag, without its dashes. */
  readonly name: string;
  readonly text: string;
  /** As and where its user wrote it, for messages. */
  readonly origin: string;
}

export const FLAG_BY_NAME = new Map(FLAGS.map((flag) => [flag.name, flag]));

/** Every name that means something, if only that it is ignored. Those that set something come first. */
export const KNOWN_NAMES: readonly string[] = [...FLAG_BY_NAME.keys(), "config-file", ...ETCD_ONLY.keys()];

/** etcd has dropped this prefix from many flags, and both spellings are about. */
export function plainName(name: string): string {
  return name.replace(/^experimental-/, "");
}

export function optionName(name: string): string {
  return name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
}
