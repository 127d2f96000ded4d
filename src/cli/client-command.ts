import type { Command } from "commander";
import { parseEndpoints } from "../client/engines/endpoints.js";
import type { Target } from "../client/engines/etcd/target.js";
import type { Client } from "../client/index.js";
import type { Access } from "../protocol/access.js";
import { aclTokenOf } from "./acl-token.js";
import { complain } from "./failure.js";
import { accessOptions, type ClientOptions, endpointsOption, jsonOption } from "./options.js";
import { credentialsOf, dropPasswordVariables } from "./password.js";

/** Adds a subcommand that takes --endpoints, --json, TLS and credentials, and whose help ends in the given text. */
export function clientCommand(program: Command, name: string, help: string, json = jsonOption()): Command {
  const command = program.command(name).addHelpText("after", help);
  for (const option of [endpointsOption(), json, ...accessOptions()]) command.addOption(option);
  return command.hook("preAction", settleSources);
}

/** An empty variable is one that is not set, and a password given by any flag beats one in any variable. */
function settleSources(command: Command): void {
  const { user, password, passwordFile } = command.opts<ClientOptions>();
  const isFlag = (name: string): boolean => command.getOptionValueSource(name) === "cli";
  const secrets = { user: user?.includes(":"), password, passwordFile };
  const byFlag = Object.entries(secrets).some(([name, given]) => given && isFlag(name));
  for (const option of accessOptions()) {
    const name = option.attributeName();
    const empty = command.getOptionValue(name) === "";
    if (empty && isFlag(name)) command.error(`error: ${option.long} is empty; is a shell variable unset?`);
    if (empty || (byFlag && name.startsWith("password") && !isFlag(name)))
      command.setOptionValue(name, undefined);
  }
}

/** A password is asked for, or read from a pipe, only once. */
const known = new WeakMap<ClientOptions, Promise<Access>>();

/** The options `tls` and `auth` of `connect`. */
export function accessOf(options: ClientOptions): Promise<Access> {
  dropPasswordVariables();
  const { cacert: ca, cert, key } = options;
  const tls = ca || cert || key ? { ca, cert, key } : undefined;
  const access =
    known.get(options) ??
    credentialsOf(options).then(async (auth) => ({ tls, auth, aclToken: await aclTokenOf(options) }));
  known.set(options, access);
  return access;
}

/** For a command that calls members one by one. */
export async function targetOf(options: ClientOptions): Promise<Target> {
  const access = await accessOf(options);
  const origins = parseEndpoints(options.endpoints, access.tls !== undefined);
  return (await import("../client/engines/etcd/target.js")).openTarget(origins, access);
}

export async function withClient(
  options: ClientOptions,
  use: (client: Client) => Promise<void>,
): Promise<void> {
  const { connect } = await import("../client/index.js");
  const client = await connect(options.endpoints, await accessOf(options));
  try {
    await use(client);
  } finally {
    await client.close();
  }
}

export function onStale(error: Error): void {
  complain(`still trying, and out of date until then: ${error.message}`);
}
