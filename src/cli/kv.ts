import { type Command, InvalidArgumentError } from "commander";
import { OptionError } from "../base/errors.js";
import { UnavailableError } from "../client/errors.js";
import type { Client, Entry, ListOptions, WatchEvent } from "../client/index.js";
import { readBody } from "../net/body.js";
import { clientCommand, onStale, withClient } from "./client-command.js";
import { complain, EXIT } from "./failure.js";
import type { ClientOptions } from "./options.js";
import { jsonOf, print, printable } from "./output.js";

interface KeyOptions extends ClientOptions {
  readonly prefix?: boolean;
  readonly fromRevision?: bigint;
}

const PAGE_ENTRIES = 256;
/** Well above what a server takes by default. It is here to stop an endless input. */
const INPUT_MAX_BYTES = 16 << 20;

const GET_HELP = `
Into a pipe or a file, a value is written exactly, with no newline. Exits with 3 if there is no such key.

Examples:
  tenure get config/mode
  tenure get config/ --prefix --json`;

const PUT_HELP = `
Examples:
  tenure put config/mode fast
  tenure put config/logo < logo.png
  tenure put config/offset -- -1`;

const DEL_HELP = `
Examples:
  tenure del config/mode
  tenure del config/ --prefix`;

const WATCH_HELP = `
Each line is: revision, "put" or "delete", key, value. It carries on through an outage, with no gap.
Consul keeps no history, so there it goes on from the present state, and says so on stderr.

Examples:
  tenure watch config/ --prefix
  tenure watch config/mode --from-revision 840 --json`;

export function addKeyCommands(program: Command): void {
  clientCommand(program, "get", GET_HELP)
    .description("print a key's value")
    .argument("<key>")
    .option("--prefix", "print every key that starts with <key>, and its value")
    .action(get);
  clientCommand(program, "put", PUT_HELP)
    .description("set a key's value")
    .argument("<key>")
    .argument("[value]", "read from stdin if left out")
    .action(put);
  clientCommand(program, "del", DEL_HELP)
    .description("delete a key")
    .argument("<key>")
    .option("--prefix", "delete every key that starts with <key>")
    .action(del);
  clientCommand(program, "watch", WATCH_HELP)
    .description("print each change to a key")
    .argument("<key>")
    .option("--prefix", "watch every key that starts with <key>")
    .option("--from-revision <revision>", "start in the past, at this revision", revisionArgument)
    .action(watch);
}

function revisionArgument(text: string): bigint {
  if (/^[1-9]\d*$/.test(text) && BigInt(text) < 2n ** 63n) return BigInt(text);
  throw new InvalidArgumentError("A revision is a whole number from 1, below 2^63.");
}

function checkKey(key: string, prefix = false): void {
  if (key === "" && !prefix) throw new OptionError("the key is empty; is a shell variable unset?");
}

function get(key: string, options: KeyOptions): Promise<void> {
  checkKey(key, options.prefix);
  return withClient(options, async (client) => {
    if (options.prefix) return list(client, key, options);
    const entry = await client.kv.bytes.get(key);
    if (!entry) {
      complain(`there is no key ${JSON.stringify(key)}`);
      process.exitCode = EXIT.absent;
    } else if (options.json) await print(`${jsonOf(entry)}\n`);
    else if (process.stdout.isTTY) await print(printable(entry.value, "\n\t").replace(/\n?$/, "\n"));
    else await print(entry.value);
  });
}

async function list(client: Client, prefix: string, { json }: KeyOptions): Promise<void> {
  const lineOf = (entry: Entry<Uint8Array>): string =>
    json ? `${jsonOf(entry)}\n` : `${printable(entry.key)}\t${printable(entry.value)}\n`;
  // Pages can share a revision only where there is history.
  for (let page: ListOptions = client.capabilities.watchHistory ? { limit: PAGE_ENTRIES } : {}; ; ) {
    const { entries, revision, more } = await client.kv.bytes.list(prefix, page);
    await print(entries.map(lineOf).join(""));
    if (!more) return;
    page = { ...page, revision, after: entries.at(-1)?.key };
  }
}

async function put(key: string, given: string | undefined, options: ClientOptions): Promise<void> {
  checkKey(key);
  const value = given ?? (await readInput());
  await withClient(options, async (client) => {
    const result = await client.kv.put(key, value);
    await print(options.json ? `${jsonOf(result)}\n` : `stored at revision ${result.revision}\n`);
  });
}

async function readInput(): Promise<Uint8Array> {
  if (process.stdin.isTTY) complain("reading the value from the terminal; end it with Ctrl-D");
  const value = await readBody(process.stdin, INPUT_MAX_BYTES);
  if (value) return value;
  process.stdin.destroy();
  throw new OptionError(
    `the value on stdin is over ${INPUT_MAX_BYTES} bytes; store it elsewhere, and put its address`,
  );
}

function del(key: string, options: KeyOptions): Promise<void> {
  // Also with --prefix, where an unset variable would delete every key and every lock.
  checkKey(key);
  return withClient(options, async (client) => {
    const result = await client.kv.delete(key, { prefix: options.prefix });
    const text = `deleted ${result.deleted} ${result.deleted === 1n ? "key" : "keys"}`;
    await print(`${options.json ? jsonOf(result) : text}\n`);
  });
}

function watch(key: string, options: KeyOptions): Promise<void> {
  const { prefix, fromRevision, json } = options;
  checkKey(key, prefix);
  return withClient(options, async (client) => {
    const onGap = ({ revision }: { revision: bigint }): void =>
      complain(`changes before revision ${revision} may be missing; what follows leads to the state then`);
    const { HistoryLostError } = await import("../client/engines/etcd/continuity.js");
    async function* events(from?: bigint): AsyncGenerator<WatchEvent<Uint8Array>> {
      for (let start = from; ; ) {
        try {
          return yield* client.kv.bytes.watch(key, { prefix, fromRevision: start, onStale, onGap });
        } catch (error) {
          if (!(error instanceof HistoryLostError)) throw error;
          start = (await presentRevision(client, key)) + 1n;
          complain(
            `${error.why}; what was printed may be undone, and the changes from revision ${start} on follow`,
          );
        }
      }
    }
    for await (const event of events(fromRevision)) {
      const data = event.type === "put" ? [event.key, event.value] : [event.key];
      const line = json
        ? jsonOf(event)
        : [event.revision, event.type, ...data.map((each) => printable(each))].join("\t");
      await print(`${line}\n`);
    }
  });
}

/** Waits through any outage, as the watch itself does. */
async function presentRevision(client: Client, key: string): Promise<bigint> {
  const success = [{ get: key || "\0" }];
  for (;;) {
    try {
      return (await client.kv.transaction({ success })).revision;
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
    }
  }
}
