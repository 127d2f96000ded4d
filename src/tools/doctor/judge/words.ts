import { isUtf8 } from "node:buffer";
import type { Facts, Key } from "../facts.js";
import type { ListedKey } from "../report.js";

const SHOWN_MAX_CHARACTERS = 256;
const AND = new Intl.ListFormat("en-GB");

export function listOf(words: readonly string[]): string {
  return AND.format(words);
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

export function namesOf({ members }: Facts, ids: readonly string[]): string[] {
  return ids.map((id) => members.find((member) => member.id === id)?.name ?? id).sort();
}

export function cut(text: string): string {
  return text.length > SHOWN_MAX_CHARACTERS ? `${text.slice(0, SHOWN_MAX_CHARACTERS)}…` : text;
}

/** As text if it is UTF-8, and otherwise with `\xff` for each byte beyond ASCII. */
export function keyText(key: Key): string {
  const bytes = Buffer.from(key, "latin1");
  if (isUtf8(bytes)) return cut(bytes.toString());
  return cut(key.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`));
}

export function listedKey(key: Key, detail: string): ListedKey {
  const bytes = Buffer.from(key, "latin1");
  const escaped = !isUtf8(bytes) && bytes.length <= SHOWN_MAX_CHARACTERS;
  return { key: keyText(key), ...(escaped && { keyBase64: bytes.toString("base64") }), detail };
}
