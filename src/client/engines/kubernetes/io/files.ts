import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { codeOf, messageOf, OptionError } from "../../../../base/errors.js";

const FILE_MAX_BYTES = 16 * 1024 * 1024;

/** Reads UTF-8, or the UTF-16 that PowerShell's `>` writes. */
export async function readText(what: string, path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: FILE_MAX_BYTES })).catch((error) => {
    throw new OptionError(`cannot read the ${what} ${path}: ${codeOf(error) ?? messageOf(error)}`);
  });
  if (bytes.length > FILE_MAX_BYTES) throw new OptionError(`the ${what} ${path} is larger than 16 MiB`);
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  return new TextDecoder(encoding).decode(bytes);
}
