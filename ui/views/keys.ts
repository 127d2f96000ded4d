import { linkTo } from "../address.js";
import { type Child, h } from "../dom.js";
import { count, size } from "../format.js";
import { decode, hexDump, looksBinary, printable } from "../text.js";
import type { Api, Bytes, KeyDetail, KeyPage } from "../wire.js";
import { choices, empty, filter, loaded, name, pager, preview, type Scene, section } from "./parts.js";
import { type Row, table } from "./table.js";

const OWNER: Record<Api, string> = { etcd: "Lease", consul: "Session" };
const COUNTER: Record<Api, string> = { etcd: "revision", consul: "index" };

export function keys(scene: Scene): Child {
  const { feeds, query } = scene;
  const api = apiOf(scene);
  const { prefix = "", key, skip, open, offset } = query;
  if (open !== undefined) {
    const feed = feeds.read("key", { api, key: open, skip, offset });
    return section(
      "Key",
      undefined,
      trail(api, open),
      loaded(feed, (detail) => value(scene, detail)),
    );
  }
  const list = loaded(feeds.read("keys", { api, prefix, key, skip }), ({ rows, next }) => [
    rows.length === 0
      ? empty(prefix ? "No key that you may read has this prefix." : "There is no key that you may read.")
      : table(
          "keys",
          ["Key", "Value.clip", "Size.number", "Modified.number", OWNER[api]],
          rows.map((row) => rowOf(api, prefix, row)),
        ),
    pager("keys", { api, prefix }, key !== undefined, next && { ...next }),
  ]);
  const choice = (words: string, each: Api): [Child, string, boolean] => [
    words,
    linkTo("keys", { api: each, prefix }),
    each === api,
  ];
  const apis = choices("API", [choice("etcd", "etcd"), choice("Consul", "consul")]);
  return section("Keys", filter(scene, apis), trail(api, prefix), list);
}

function apiOf({ query }: Scene): Api {
  return query.api === "consul" ? "consul" : "etcd";
}

/** A link to each folder above. */
function trail(api: Api, path: Bytes): Element {
  const steps = [...path.matchAll(/[^/]*\/|[^/]+$/g)].map(({ 0: step, index }) =>
    step.endsWith("/")
      ? h("a", { href: linkTo("keys", { api, prefix: path.slice(0, index) + step }) }, name(step))
      : name(step),
  );
  return h(
    "nav.trail",
    { "aria-label": "Folders" },
    h("a.top", { href: linkTo("keys", { api }) }, "All keys"),
    steps,
  );
}

function rowOf(api: Api, prefix: Bytes, row: KeyPage["rows"][number]): Row {
  const shown = (key: Bytes): Bytes => key.slice(prefix.lastIndexOf("/") + 1) || key;
  if ("folder" in row) {
    const href = linkTo("keys", { api, prefix: row.folder });
    return { key: href, cells: [h("a.folder", { href }, name(shown(row.folder)))] };
  }
  const href = linkTo("keys", { api, open: row.key, skip: row.skip });
  const cells = [
    h("a", { href }, name(shown(row.key), row.keyBytes > row.key.length)),
    preview(row.value, row.valueBytes),
    size(row.valueBytes),
    row.modified,
    row.owner && h("span.mono.faint", {}, row.owner),
  ];
  return { key: href, cells };
}

function value(scene: Scene, detail: KeyDetail): Child {
  const { key, keyBytes, value, valueBytes, offset, partBytes, created, modified, owner } = detail;
  const api = apiOf(scene);
  const binary = looksBinary(value);
  const hex = scene.query.as ? scene.query.as === "hex" : binary;
  // Each escape is an element, and a binary value would need thousands.
  const text = (): string => (binary ? printable(decode(value)) : decode(value));
  const fact = (label: string, words: Child): Element => h("div", {}, h("dt", {}, label), h("dd", {}, words));
  const as = (form: string): string => linkTo("keys", { ...scene.query, as: form });
  const end = offset + value.length;
  return [
    h(
      "dl.figures",
      {},
      fact("Size", size(valueBytes)),
      fact(`Created at ${COUNTER[api]}`, created),
      fact(`Modified at ${COUNTER[api]}`, modified),
      fact(OWNER[api], owner ?? "none"),
      keyBytes > key.length && fact("Key", `${size(keyBytes)}, cut above`),
    ),
    h(
      "div.tools",
      {},
      choices("Form", [
        ["Text", as("text"), !hex],
        ["Hex", as("hex"), hex],
      ]),
      value.length < valueBytes &&
        h("span.faint", {}, `bytes ${count(offset)} to ${count(end)} of ${count(valueBytes)}`),
    ),
    h(
      `pre.${hex ? "hex" : "text"}`,
      { tabindex: 0, "aria-label": "Value" },
      hex ? hexDump(value, offset) : text(),
    ),
    pager(
      "keys",
      { ...scene.query, offset: 0 },
      offset > 0,
      end < valueBytes ? { offset: offset + partBytes } : null,
      ["First part", "Next part"],
    ),
  ];
}
