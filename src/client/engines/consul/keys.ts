import { isUtf8 } from "node:buffer";
import { UnsupportedError } from "../../errors.js";
import { textOf } from "../../kv.js";
import { shown } from "./verdict.js";

/** Consul reads a key from a URL's path, which it tidies, and in which it refuses what cannot be printed. */
const UNREADABLE = /^\/|\/\/|(?:^|\/)\.\.?(?:\/|$)|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/u;

/** A transaction could write the keys that this refuses, and then nothing could read them. */
export function keyText(key: Uint8Array): string {
  const text = textOf(key);
  if (isUtf8(key) && !UNREADABLE.test(text)) return text;
  throw new UnsupportedError(
    `Consul cannot take the key ${JSON.stringify(shown(text))}: use printable UTF-8, with no "/" at the ` +
      'start, no "//", and no "." or ".." between slashes',
  );
}
