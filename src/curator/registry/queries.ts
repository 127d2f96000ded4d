// What operators read.
import { VERSION } from "../../base/version.js";
import { CuratorError, quote } from "../errors.js";
import { leaderJson } from "../service/leadership.js";
import { HEALTHS, type NodeView, parseName, parseWord, STATES } from "./node.js";
import type { Registry } from "./registry.js";
import type { WatchQuery } from "./watches.js";

const PAGE = { usual: 500, max: 1000 };
const FILTERS_MAX = 32;

export interface Page {
  readonly nodes: NodeView[];
  /** What to give as `after` for the next page. */
  readonly next: string | null;
  readonly sequence: number;
}

/** A misspelt filter would match every node, so it is refused. */
function parametersOf(query: string, known: readonly string[]): URLSearchParams {
  const parameters = new URLSearchParams(query);
  const unknown = [...parameters.keys()].find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new CuratorError("invalid", `there is no parameter ${quote(unknown)}; use ${known.join(", ")}`);
  }
  if (parameters.size > FILTERS_MAX)
    throw new CuratorError("invalid", `give up to ${FILTERS_MAX} parameters`);
  return parameters;
}

function wholeNumber(name: string, text: string | null, min: number, max: number): number | undefined {
  if (text === null) return undefined;
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new CuratorError(
    "invalid",
    `${name} must be a whole number from ${min} to ${max}, not ${quote(text)}`,
  );
}

function anyOf(name: string, given: string[], allowed: readonly string[]): readonly string[] {
  const wrong = given.find((each) => !allowed.includes(each));
  if (wrong === undefined) return given.length === 0 ? allowed : given;
  throw new CuratorError("invalid", `${name} must be one of ${allowed.join(", ")}, not ${quote(wrong)}`);
}

function labelTest(filter: string): (node: NodeView) => boolean {
  const [word, ...value] = filter.split("=");
  const key = parseWord("a label's key", word);
  const wanted = value.length === 0 ? undefined : value.join("=");
  return ({ labels }) => Object.hasOwn(labels, key) && (wanted === undefined || labels[key] === wanted);
}

export function list(registry: Registry, query: string): Page {
  const parameters = parametersOf(query, ["label", "state", "health", "limit", "after"]);
  const limit = wholeNumber("limit", parameters.get("limit"), 1, PAGE.max) ?? PAGE.usual;
  const states = anyOf("state", parameters.getAll("state"), STATES);
  const healths = anyOf("health", parameters.getAll("health"), HEALTHS);
  const labelTests = parameters.getAll("label").map(labelTest);
  const { records } = registry;
  const nodes: NodeView[] = [];
  for (const record of records.after(parameters.get("after") ?? "")) {
    const node = registry.view(record);
    if (!states.includes(node.state) || !healths.includes(node.health)) continue;
    if (!labelTests.every((test) => test(node))) continue;
    if (nodes.length === limit)
      return { nodes, next: nodes.at(-1)?.name ?? null, sequence: records.sequence };
    nodes.push(node);
  }
  return { nodes, next: null, sequence: records.sequence };
}

export function watchQueryOf(query: string): WatchQuery {
  const parameters = parametersOf(query, ["node", "after", "check"]);
  return {
    node: parameters.has("node") ? parseName(parameters.get("node")) : undefined,
    after: wholeNumber("after", parameters.get("after"), 0, Number.MAX_SAFE_INTEGER),
    check: wholeNumber("check", parameters.get("check"), 0, Number.MAX_SAFE_INTEGER),
  };
}

export function clusterInfo(registry: Registry): object {
  const { tenure, records } = registry;
  return {
    name: tenure.name,
    version: VERSION,
    leader: leaderJson({ id: tenure.id, address: tenure.value, token: tenure.token }),
    sequence: records.sequence,
    nodes: Array.from(records.after(), (record) => {
      const { name, state, health, roles, status } = registry.view(record);
      return { name, state, health, roles, address: status.address };
    }),
  };
}
