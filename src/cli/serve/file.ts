// Reads --config-file. JSON is YAML too. The document is walked, never expanded, so aliases cannot blow it up.
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments } from "yaml";
import { OptionError } from "../../base/errors.js";
import { flagText, SECTIONS } from "./file-keys.js";
import { readFileText } from "./file-text.js";
import { isList } from "./flags.js";
import { nearest } from "./nearest.js";
import { FLAG_BY_NAME, KNOWN_NAMES, plainName, type Setting } from "./setting.js";

export const ALIASES_MAX = 100;
const SHOWN_MAX_CHARACTERS = 60;

interface Entry {
  readonly key: string;
  /** The key's node, for its line. */
  readonly at: unknown;
  readonly value: unknown;
}

export async function readConfigFile(path: string): Promise<Setting[]> {
  return new FileReader(path).read(await readFileText(path));
}

class FileReader {
  readonly #lines = new LineCounter();
  readonly #settings = new Map<string, Setting & { readonly line: number }>();
  #document: Document | undefined;
  #aliases = 0;

  constructor(private readonly path: string) {}

  read(text: string): Setting[] {
    const options = { lineCounter: this.#lines, uniqueKeys: false, prettyErrors: false };
    const documents = [...parseAllDocuments(text, options)];
    // A warning is an unknown tag, such as !secret, whose value would be taken for something else.
    const [fault] = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings]);
    if (fault) {
      const stray = /^ *(```|\/\/)/m.exec(text);
      if (stray) this.#refuse(stray.index, `a line cannot begin with ${stray[1]}. A comment begins with #`);
      this.#refuse(fault.pos[0], `this is not valid YAML or JSON: ${fault.message.slice(0, 200)}`);
    }
    const [document, second] = documents.filter(({ contents }) => !isEmpty(contents));
    if (second) this.#refuse(second.contents, "a second document begins here. Remove the --- above it");
    this.#document = document;
    for (const entry of this.#entriesOf(document?.contents, "the file")) this.#readTop(entry);
    return [...this.#settings.values()].map(({ name, text, origin }) => ({ name, text, origin }));
  }

  #readTop(entry: Entry): void {
    const { key, value } = entry;
    const section = SECTIONS.get(key);
    if (section) {
      for (const inner of this.#entriesOf(value, key))
        this.#add(section.get(inner.key) ?? this.#refuseKey(inner, [...section.keys()], key), inner);
    } else if (KNOWN_NAMES.includes(plainName(key))) this.#add(plainName(key), entry);
    else this.#refuseKey(entry, [...KNOWN_NAMES, ...SECTIONS.keys()]);
  }

  #add(name: string, { key, at, value }: Entry): void {
    const flag = FLAG_BY_NAME.get(name);
    const node = this.#resolve(value);
    if (isSeq(node) && flag && !isList(flag)) this.#refuse(at, `${key} takes one value, not a list`);
    const items = isSeq(node) ? node.items.map((item) => this.#resolve(item)) : [node];
    const text = flagText(name, items.map((item) => this.#textOf(item, key, at)).join());
    if (text === "") return;
    if (flag && /\p{Cc}/u.test(isList(flag) ? text.replace(/\s/g, "") : text))
      this.#refuse(at, `the value of ${key} holds a control character. Put a path with \\ in single quotes`);
    if (name === "config-file") this.#refuse(at, "one file cannot name another");
    const earlier = this.#settings.get(name);
    if (earlier) this.#refuse(at, `${key} sets --${name}, as line ${earlier.line} does. Keep one of them`);
    const line = this.#lineOf(at);
    this.#settings.set(name, { name, text, line, origin: `${key} at ${this.path}:${line}` });
  }

  /** As it was written, so that a name such as 007 or 1.10 is not taken for a number. */
  #textOf(node: unknown, key: string, at: unknown): string {
    if (isEmpty(node)) return "";
    if (!isScalar(node)) this.#refuse(at, `${key} takes a value, not keys of its own. Check the indentation`);
    const text = (node.source ?? String(node.value)).trim();
    if (text.includes("\uFFFD")) this.#refuse(at, `the value of ${key} is not UTF-8. Save the file as UTF-8`);
    if (/^[“”„‘’]/.test(text)) this.#refuse(at, `the value of ${key} is in curly quotes. Use " or none`);
    return text;
  }

  /** A mapping's own entries, then those that `<<` merges in and it does not override. */
  #entriesOf(given: unknown, what: string): Entry[] {
    const node = this.#resolve(given);
    if (isEmpty(node)) return [];
    if (!isMap(node)) this.#refuse(node, `${what} must hold lines of the form "key: value"`);
    const entries = new Map<string, Entry>();
    const merged: Entry[] = [];
    for (const { key: at, value } of node.items) {
      if (!isScalar(at)) this.#refuse(at ?? node, "a key must be a plain word");
      const key = (at.source ?? "").trim();
      const earlier = entries.get(key);
      if (earlier) {
        this.#refuse(at, `${shown(key)} is given twice, first on line ${this.#lineOf(earlier.at)}. Keep one`);
      }
      if (key !== "<<") entries.set(key, { key, at, value });
      else
        for (const each of isSeq(value) ? value.items : [value]) merged.push(...this.#entriesOf(each, key));
    }
    for (const entry of merged) if (!entries.has(entry.key)) entries.set(entry.key, entry);
    return [...entries.values()];
  }

  #resolve(node: unknown): unknown {
    if (!isAlias(node)) return node;
    if (++this.#aliases > ALIASES_MAX) this.#refuse(node, `more than ${ALIASES_MAX} aliases are followed`);
    const target = this.#document && node.resolve(this.#document);
    return (
      target ??
      this.#refuse(node, "no anchor above has this name. Put quotes around a value that begins with *")
    );
  }

  #refuseKey({ key, at }: Entry, known: readonly string[], section?: string): never {
    const near = nearest(plainName(key), known);
    const home = [...SECTIONS].findLast(([, keys]) => keys.has(key))?.[0];
    let advice = near ? `Did you mean ${near}?` : "`tenure serve --help` lists the settings";
    if (section && KNOWN_NAMES.includes(key)) advice = "It belongs at the top level, with no indentation";
    else if (!section && home) advice = `Indent it under a section such as ${home}`;
    this.#refuse(at, `there is no setting ${shown(key)}${section ? ` in ${section}` : ""}. ${advice}`);
  }

  #lineOf(at: unknown): number {
    return this.#lines.linePos(typeof at === "number" ? at : (isNode(at) && at.range?.[0]) || 0).line;
  }

  #refuse(at: unknown, why: string): never {
    throw new OptionError(`${this.path}:${this.#lineOf(at)}: ${why}`);
  }
}

function isEmpty(node: unknown): boolean {
  return node === null || node === undefined || (isScalar(node) && node.value === null);
}

/** Without a space after its colon, a key runs on into its value, which may be a secret. */
function shown(key: string): string {
  return JSON.stringify(key.replace(/([:=]).+/s, "$1…").slice(0, SHOWN_MAX_CHARACTERS));
}
