import type { Access } from "../../state/auth/access.js";
import type { Tables } from "../../state/consul/tables.js";
import { spanOfKey } from "../../state/consul/tree.js";
import type { Text } from "../../state/text.js";
import { ANY_USER } from "../auth/visit.js";
import { type Call, readable } from "./call.js";
import { checkAnswerSize, permitted, showPairs } from "./pairs.js";
import type { View } from "./queries.js";
import { json, Rejection, type Reply, text, withHeaders } from "./reply.js";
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
    indexes(tables) {
      const pair = tables.pairs.get(rest);
      const deleted = tables.graves.get(rest) ?? tables.forgottenIndex;
      const changed = Math.max(pair?.modifyIndex ?? deleted, tables.restoredIndex);
      return [changed, pair ? changed : tables.index];
    },
    render(tables) {
      const pair = tables.pairs.get(rest);
      if (pair === undefined) return NOT_FOUND;
      if (!query.has("raw")) return json(call, showPairs(call, [pair]));
      // A value is anybody's text, and must not become a page of this origin.
      return withHeaders(text(200, Buffer.from(pair.value, "latin1")), {
        "Content-Security-Policy": "sandbox",
      });
    },
  };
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
    render(tables, access) {
      if (query.has("keys")) {
        const names = namesUnder(call, tables, access, separator);
        return names.length > 0 || prefix === "" ? json(call, names) : NOT_FOUND;
      }
      const pairs = permitted(tables.pairs.valuesUnder(prefix), access);
      return pairs.length > 0 ? json(call, showPairs(call, pairs)) : NOT_FOUND;
    },
  };
}

/**
 * A forgotten deletion may have been under any prefix. Such a client is told the present index and not that
 * one, which deletions elsewhere keep raising, so that its next query can block.
 */
function treeIndexes(tables: Tables, prefix: Text): [number, number] {
  let known = 0;
  for (const [, { modifyIndex }] of tables.pairs.under(prefix)) known = Math.max(known, modifyIndex);
  for (const [, index] of tables.graves.under(prefix)) known = Math.max(known, index);
  const unknown = Math.max(tables.forgottenIndex, tables.restoredIndex);
  return known > unknown ? [known, known] : [unknown, tables.index];
}

function namesUnder(call: Call, tables: Tables, access: Access | undefined, separator: Text): string[] {
  const { rest: prefix } = call;
  const names = new Set<Text>();
  let bytes = 0;
  for (const { key } of permitted(tables.pairs.valuesUnder(prefix), access)) {
    const at = separator === "" ? -1 : key.indexOf(separator, prefix.length);
    names.add(at < 0 ? key : key.slice(0, at + separator.length));
  }
  for (const name of names) bytes += name.length;
  checkAnswerSize(call, names.size, bytes);
  return Array.from(names, readable);
}
