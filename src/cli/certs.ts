import { isIP } from "node:net";
import { type Command, InvalidArgumentError } from "commander";
import { OptionError } from "../base/errors.js";
import { checkName } from "../base/urls.js";
import type { Subject } from "./certs/directory.js";
import { jsonOption, nameArgument } from "./options.js";
import { jsonOf, print } from "./output.js";
import { table } from "./table.js";

interface CertsOptions {
  readonly client?: string[];
  readonly dir: string;
  readonly days: number;
  readonly renew?: boolean;
  readonly json?: boolean;
}

const HOST_NAME = /^(\*\.)?([\w-]{1,63}\.)*(?!\d+$)[\w-]{1,63}$/;
const NAME_MAX_CHARACTERS = 64;

const HELP = `
Writes NAME.crt and NAME.key for each, signed by the CA in that directory, which is made if missing.
It never replaces a key. A member's certificate serves for clients and for peers, and for loopback too.
Whoever has ca.key can make more: keep it off the members.

Examples:
  tenure certs a=10.0.0.1 b=10.0.0.2 c=10.0.0.3,c.example.com --client root
  tenure certs --renew a b c`;

export function addCertsCommand(program: Command): void {
  program
    .command("certs")
    .description("make a CA, and certificates for members and clients")
    .argument("[members...]", "each as NAME=HOST,... with every address and name by which it is reached")
    .option(
      "--client <name>",
      "a client, named for its user; may be repeated",
      (name, names: string[] = []) => [...names, name],
    )
    .option("--dir <path>", "where they go", nameArgument, "certs")
    .option("--days <count>", "how long they last; a new CA lasts ten years", daysArgument, 365)
    .option("--renew", "replace certificates that exist, keeping their keys")
    .addOption(jsonOption())
    .addHelpText("after", HELP)
    .action(certs);
}

function daysArgument(text: string): number {
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Use a whole number from 1 to 9999.");
}

async function certs(members: string[], options: CertsOptions): Promise<void> {
  const { client = [], dir, days, renew = false } = options;
  const subjects = [...members.map(memberOf), ...client.map((name) => ({ name, hosts: undefined }))];
  if (subjects.length === 0) throw new OptionError("name a member, such as a=10.0.0.1, or a --client");
  // Some file systems do not tell the cases apart.
  const taken = new Set(["ca"]);
  for (const { name } of subjects) {
    checkName("a certificate's name", name);
    if (name.length > NAME_MAX_CHARACTERS)
      throw new OptionError(`${name} is longer than X.509 allows, which is 64`);
    if (taken.has(name.toLowerCase())) throw new OptionError(`two certificates would be called ${name}`);
    taken.add(name.toLowerCase());
  }
  const made = await (await import("./certs/directory.js")).makeCertificates({ dir, subjects, days, renew });
  const rows = made.map(({ cert, key, expires, hosts }) => [cert, key, expires, hosts.join()]);
  await print(
    options.json
      ? `[${made.map(jsonOf).join()}]\n`
      : table([["CERTIFICATE", "KEY", "EXPIRES", "HOSTS"], ...rows]),
  );
}

function memberOf(text: string): Subject {
  const [name = "", list] = text.split(/=(.*)/s);
  const hosts = list?.split(",").map((host) => host.replace(/^\[(.*)\]$/, "$1")) ?? [];
  const wrong = hosts.find((host) => (isIP(host) === 0 ? !HOST_NAME.test(host) : host.includes("%")));
  if (wrong === undefined) return { name, hosts };
  throw new OptionError(
    `${JSON.stringify(wrong)} is not a host name or an IP address; leave out the scheme and port`,
  );
}
