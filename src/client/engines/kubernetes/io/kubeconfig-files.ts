// Reads kubeconfig files and merges them as kubectl does: the first to define a name wins.
import { type Document, LineCounter, parseAllDocuments } from "yaml";
import { OptionError } from "../../../../base/errors.js";
import { readText } from "./files.js";
import { Section } from "./section.js";

export type Kind = "cluster" | "user" | "context";

export interface Kubeconfig extends Record<Kind, Map<string, Section>> {
  readonly files: string;
  currentContext: string;
}

export async function readKubeconfigs(paths: readonly string[]): Promise<Kubeconfig> {
  const merged: Kubeconfig = {
    files: paths.join(", "),
    currentContext: "",
    cluster: new Map(),
    user: new Map(),
    context: new Map(),
  };
  for (const path of paths) {
    const top = new Section(parse(await readText("kubeconfig", path), path), `the kubeconfig ${path}`, path);
    merged.currentContext ||= top.text("current-context");
    for (const kind of ["cluster", "user", "context"] as const) {
      const names = new Set<string>();
      for (const entry of top.sections(`${kind}s`)) {
        const name = entry.text("name");
        if (names.has(name)) top.refuse(`${kind}s`, `has two entries named ${JSON.stringify(name)}`);
        names.add(name);
        if (merged[kind].has(name)) continue;
        const place = `the ${kind} ${JSON.stringify(name)} in ${path}`;
        merged[kind].set(name, new Section(entry.fields[kind], place, path));
      }
    }
  }
  return merged;
}

/** Every scalar but null stays text, so that a name or token such as 0123 is not changed. */
function parse(text: string, path: string): unknown {
  const lineCounter = new LineCounter();
  const options = { schema: "failsafe", merge: true, lineCounter, logLevel: "error" } as const;
  const documents = parseAllDocuments(text.replace(/\r\n?/g, "\n"), { ...options, customTags: ["null"] });
  const [error] = documents.flatMap(({ errors }) => errors);
  // The parser's own message quotes the line, which may hold a secret.
  if (error) {
    const why = /IMPLICIT_KEY/.test(error.code)
      ? 'it expects "key: value"; look for stray text, or a wrong space or indent'
      : error.code.toLowerCase().replaceAll("_", " ");
    const { line } = lineCounter.linePos(error.pos[0]);
    throw new OptionError(`the kubeconfig ${path} is not valid YAML at line ${line} (${why})`);
  }
  const [value, another] = valuesOf(documents, path).filter((each) => each !== null);
  // kubectl reads the first and drops the rest in silence.
  if (another === undefined) return value;
  throw new OptionError(
    `the kubeconfig ${path} holds more than one YAML document; list separate files in KUBECONFIG`,
  );
}

function valuesOf(documents: readonly Document[], path: string): unknown[] {
  try {
    return documents.map((document) => document.toJS());
  } catch {
    // The parser would quote the alias, which may be a secret that starts with "*".
    throw new OptionError(
      `the kubeconfig ${path} has an alias or merge that cannot be resolved; quote any value that starts with "*"`,
    );
  }
}
