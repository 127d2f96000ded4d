// Reads the curator's keys as any other program would, by the stored format of docs/curator.md.

import type { NodePage, NodeRow } from "../../protocol/dashboard.js";
import type { Access } from "../../state/auth/access.js";
import type { Text } from "../../state/text.js";
import { decoded } from "../../state/text.js";
import type { StateView } from "../../state/view.js";
import { KeyBrowser, pageOf } from "./key-browser.js";
import { bytesIn, placeIn, type Query } from "./query.js";

const ROOT = "_curator/";
const FORMAT = 1;
const CURATORS_MAX = 50;
const NODES_PER_PAGE = 50;
/** Anyone may have written there, and a page of the largest values would take long to parse. */
const RECORD_MAX_BYTES = 64 * 1024;

export function nodePage(state: StateView, query: Query, access: Access | undefined): NodePage {
  const browser = new KeyBrowser(state, "etcd", access);
  const [folders] = pageOf(browser.browse(ROOT), CURATORS_MAX);
  const curators = folders.flatMap(([each]) =>
    typeof each === "string" ? [each.slice(ROOT.length, -1)] : [],
  );
  const curator = bytesIn(query, "curator") || curators[0];
  if (curator === undefined) return { curators, curator: null, rows: [], next: null };
  const prefix = `${ROOT}${curator}/nodes/`;
  const [items, next] = pageOf(browser.walk(prefix, placeIn(query)), NODES_PER_PAGE);
  const rows = items.map(([{ value }, { key }]) => ({
    name: key.slice(prefix.length),
    record: recordOf(value),
  }));
  return { curators, curator, rows, next };
}

function recordOf(value: Text): NodeRow["record"] {
  const { format, state, status, roles, labels, updatedAt } = fieldsOf(parse(value));
  const { address, version } = fieldsOf(status);
  if (format !== FORMAT || !isText(state) || !isText(address) || !isText(version) || !isText(updatedAt))
    return null;
  const pairs = Object.entries(fieldsOf(labels));
  if (!Array.isArray(roles) || !roles.every(isText) || !pairs.every(([, text]) => isText(text))) return null;
  return { state, address, version, roles, labels: pairs.map((pair) => pair.join("=")), updatedAt };
}

function parse(value: Text): unknown {
  try {
    return value.length > RECORD_MAX_BYTES ? undefined : JSON.parse(decoded(value));
  } catch {
    return undefined;
  }
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" ? { ...value } : {};
}

function isText(value: unknown): value is string {
  return typeof value === "string";
}
