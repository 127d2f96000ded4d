import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { codeOf, messageOf, OptionError } from "../../base/errors.js";

/** etcd's sample, with all its comments, takes 4 KiB. */
export const FILE_MAX_BYTES = 128 * 1024;

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a directory",
  EACCES: "this user may not read it",
};

/** Reads no more than the bound, so a pipe will do and an endless one is refused. */
export async function readFileText(path: string): Promise<string> {
  const refuse = (why: string): OptionError => new OptionError(`cannot use ${path} as --config-file: ${why}`);
  const bytes = await buffer(createReadStream(path, { end: FILE_MAX_BYTES })).catch((error) => {
    throw refuse(CAUSES[codeOf(error) ?? ""] ?? messageOf(error));
  });
  if (bytes.length > FILE_MAX_BYTES) throw refuse(`it is larger than ${FILE_MAX_BYTES / 1024} KiB`);
  const text = decode(bytes);
  if (text.includes("\0")) throw refuse("it is not text. Save it as UTF-8");
  // With every default it would found a new cluster, in another directory.
  if (text.trim() === "") throw refuse("it is empty. If that is meant, write {} in it");
  const lines = text.replace(/^\uFEFF+/, "").replace(/\r\n?/g, "\n");
  // Text that is copied from a web page has no-break spaces.
  return lines.replace(/^[ \u00a0]+|[:-]\u00a0/gm, (spaces) => spaces.replaceAll("\u00a0", " "));
}

/** As YAML tells encodings apart: by the byte order mark, or else by the zero in a first ASCII character. */
function decode(bytes: Buffer): string {
  const [first, second] = bytes;
  if (second === 0 || (first === 0xff && second === 0xfe)) return bytes.toString("utf16le");
  if (first === 0 || (first === 0xfe && second === 0xff))
    return bytes
      .subarray(0, bytes.length & ~1)
      .swap16()
      .toString("utf16le");
  return bytes.toString("utf8");
}
