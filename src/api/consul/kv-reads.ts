import type { Access } from "../../state/auth/access.js";
import { shownBytes } from "../../state/consul/steps.js";
import type { Pair, TablesView } from "../../state/consul/tables.js";
import { spanOfKey } from "../../state/consul/tree.js";
import { inOneStep, type Steps } from "../../state/steps.js";
import type { Text } from "../../state/text.js";
import { decoded } from "../../state/text.js";
import { ANY_USER } from "../auth/authorized-call.js";
import type { Call } from "./call.js";
import { checkAnswerSize, mayRead, showPair, showPairs } from "./pairs.js";
import { json, jsonList, Rejection, type Reply, text, withHeaders } from "./reply.js";
import type { Indexes, View } from "./shared-read.js";
import { keyTopic } from "./topics.js";

const NOT_FOUND: Reply = { status: 404, headers: {}, body: "" };

export function kvView(call: Call): View {
  const { query, rest } = call;
  if (query.has("keys") || query.has("recurse")) return treeView(call);
  if (rest === "") throw new Rejection(400, "Missing key name");
  return {
    topic: keyTopic(rest, false),
    name: `${query.has("raw") ? "raw" : "key"} ${rest}`,
    need: (access) => access.require("read", spanOfKey(rest)),
    indexes: (tables) => inOneStep(() => keyIndexes(tables, rest)),
    render: ({ pairs }) => inOneStep(() => keyReply(call, pairs.get(rest))),
  };
}

function keyIndexes(tables: TablesView, key: Text): Indexes {
  const pair = tables.pairs.get(key);
  const deleted = tables.tombstones.get(key) ?? tables.forgottenIndex;
  const changed = Math.max(pair?.modifyIndex ?? deleted, tables.restoredIndex);
  return [changed, pair ? changed : tables.index];
}

function keyReply(call: Call, pair: Pair | undefined): Reply {
  if (pair === undefined) return NOT_FOUND;
  if (!call.query.has("raw")) return json(call, showPairs(call, [pair]));
  // A value is anybody's text, and must not become a page of this origin.
  return withHeaders(text(200, Buffer.from(pair.value, "latin1")), { "Content-Security-Policy": "sandbox" });
}

function treeView(call: Call): View {
  const { query, rest: prefix } = call;
  // Consul once misspelt it, and still takes both.
  const separator = query.get("separator") ?? query.get("seperator") ?? "";
  return {
    topic: keyTopic(prefix, true),
    name: query.has("keys") ? `keys ${separator.length} ${separator}${prefix}` : `tree ${prefix}`,
    need: ANY_USER,
    indexes: (tables) => treeIndexes(tables, prefix),
    *render(tables, access) {
      if (query.has("keys")) {
        const names = yield* namesUnder(call, tables, access, separator);
        return names.length > 0 || prefix === "" ? yield* jsonList(call, names, decoded) : NOT_FOUND;
      }
      const pairs = yield* pairsUnder(call, tables, access);
      return pairs.length > 0 ? yield* jsonList(call, pairs, showPair) : NOT_FOUND;
    },
  };
}

/**
 * A forgotten deletion may have been under any prefix. Such a client is told the present index and not that
 * one, which deletions elsewhere keep raising, so that its next query can block.
 */
function* treeIndexes(tables: TablesView, prefix: Text): Steps<Indexes> {
  let known = 0;
  for (const [, { modifyIndex }] of tables.pairs.under(prefix)) {
    known = Math.max(known, modifyIndex);
    yield 1;
  }
  // There are only a few thousand.
  for (const [, index] of tables.tombstones.under(prefix)) known = Math.max(known, index);
  const unknown = Math.max(tables.forgottenIndex, tables.restoredIndex);
  return known > unknown ? [known, known] : [unknown, tables.index];
}

function* pairsUnder(call: Call, tables: TablesView, access: Access | undefined): Steps<Pair[]> {
  const pairs: Pair[] = [];
  let bytes = 0;
  for (const [, pair] of tables.pairs.under(call.rest)) {
    yield 1;
    if (!mayRead(pair, access)) continue;
    bytes += shownBytes([pair]);
    checkAnswerSize(call, pairs.push(pair), bytes);
  }
  return pairs;
}

function* namesUnder(
  call: Call,
  tables: TablesView,
  access: Access | undefined,
  separator: Text,
): Steps<Text[]> {
  const { rest: prefix } = call;
  const names: Text[] = [];
  let bytes = 0;
  for (const [key, pair] of tables.pairs.under(prefix)) {
    yield 1;
    const at = separator === "" ? -1 : key.indexOf(separator, prefix.length);
    const name = at < 0 ? key : key.slice(0, at + separator.length);
    // The keys of one folder are in a row.
    if (name === names.at(-1) || !mayRead(pair, access)) continue;
    bytes += name.length;
    checkAnswerSize(call, names.push(name), bytes);
  }
  return names;
}
