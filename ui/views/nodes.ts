import { linkTo } from "../address.js";
import { type Child, h } from "../dom.js";
import { timeOfDay } from "../format.js";
import type { Bytes, NodeRow } from "../wire.js";
import { choices, empty, loaded, name, pager, type Scene, section, status, type Tone, tag } from "./parts.js";
import { type Row, table } from "./table.js";

const TONES = new Map<string, Tone>([
  ["UP", "good"],
  ["NEW", "warning"],
]);
const COLUMNS = ["Node", "State", "Address", "Roles", "Labels.wide", "Version", "Updated"];
const TAGS_MAX = 12;

export function nodes({ feeds, query }: Scene): Child {
  const { key, skip } = query;
  const list = loaded(
    feeds.read("nodes", { curator: query.curator, key, skip }),
    ({ curators, curator, rows, next }) => {
      if (curator === null) return empty("No curator has stored anything here that you may read.");
      const options = curators.map((each): [Child, string, boolean] => [
        name(each),
        linkTo("nodes", { curator: each }),
        each === curator,
      ]);
      return [
        h("div.tools", {}, h("span.faint", {}, "Curator"), choices("Curator", options)),
        rows.length === 0
          ? empty("It has no nodes.")
          : table(
              "nodes",
              COLUMNS,
              rows.map((row) => rowOf(curator, row)),
            ),
        pager("nodes", { curator }, key !== undefined, next && { ...next }),
      ];
    },
  );
  return section(
    "Nodes",
    ["as stored. Only the curator knows their health: ", h("code", {}, "tenure node list")],
    list,
  );
}

function rowOf(curator: Bytes, { name: node, record }: NodeRow): Row {
  const href = linkTo("keys", { open: `_curator/${curator}/nodes/${node}` });
  const link = h("a", { href }, name(node));
  if (record === null) return { key: href, cells: [link, status("critical", "unreadable")] };
  const { state, address, roles, labels, version, updatedAt } = record;
  const updatedMs = Date.parse(updatedAt);
  const cells = [
    link,
    status(TONES.get(state) ?? "plain", state),
    address && h("bdi.mono", {}, address),
    tags(roles),
    tags(labels),
    h("bdi", {}, version),
    Number.isNaN(updatedMs) ? updatedAt : timeOfDay(updatedMs),
  ];
  return { key: href, cells };
}

function tags(words: readonly string[]): Child {
  return [
    words.slice(0, TAGS_MAX).map((each) => [tag(each), " "]),
    words.length > TAGS_MAX && `and ${words.length - TAGS_MAX} more`,
  ];
}
