// What several views are made of.
import { type Address, linkTo, type Query } from "../address.js";
import { type Child, h } from "../dom.js";
import type { Feed, Feeds } from "../feeds.js";
import { decode, hexBytes, looksBinary, toTyped } from "../text.js";
import type { Bytes, Severity } from "../wire.js";

export interface Scene extends Address {
  readonly feeds: Feeds;
}

export type Tone = Severity | "plain";

export function section(title: string, aside: Child, ...content: Child[]): Element {
  const heading = h("div.heading", {}, h("h2", {}, title), h("div.aside", {}, aside));
  return h("section", { "data-key": title, "aria-label": title }, heading, content);
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.?$/, ".")}`;
}

export function empty(...words: Child[]): Element {
  return h("p.empty", {}, words);
}

/** The content, or why there is none. */
export function loaded<T>({ data, failure }: Feed<T>, content: (data: T) => Child): Child {
  if (data === undefined) return empty(failure ? `Not shown: ${failure.message}.` : "Loading…");
  return [failure && h("p.note", { "data-key": "stale" }, "Not up to date."), content(data)];
}

/** The mark has a shape for each tone, so colour is never the only sign. */
export function status(tone: Tone, ...words: Child[]): Element {
  return h(`span.status.${tone}`, {}, words);
}

export function tag(words: string, tone: Tone | "accent" = "plain"): Element {
  return h(`span.tag.${tone}`, {}, words);
}

export const NOTHING = "–";

/** Somebody's bytes, in a direction of their own. */
export function name(bytes: Bytes, cut = false): Element {
  return h("bdi.mono", {}, decode(bytes), cut && h("span.faint", {}, "…"));
}

export function preview(bytes: Bytes, totalBytes = bytes.length): Child {
  if (bytes === "") return h("span.faint", {}, "empty");
  if (!looksBinary(bytes)) return name(bytes, totalBytes > bytes.length);
  return [tag("binary"), " ", name(hexBytes(bytes.slice(0, 12)), totalBytes > 12)];
}

/** A message, with what it has in backticks set as code. */
export function prose(text: string): Child {
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));
}

export function meter(share: number, tone: Tone = "plain"): Element {
  const width = `${(100 * Math.min(1, Math.max(0, share))).toFixed(1)}%`;
  return h(`svg.meter.${tone}`, { "aria-hidden": "true" }, h("rect", { width, height: "100%" }));
}

/** The way back is the browser's own button. */
export function pager(
  page: string,
  query: Query,
  paged: boolean,
  next: Query | null,
  words = ["First page", "Next page"],
): Child {
  if (!paged && next === null) return undefined;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    paged && h("a", { "data-key": "first", href: linkTo(page, query) }, words[0]),
    next && h("a", { "data-key": "next", href: linkTo(page, { ...query, ...next }) }, words[1]),
  );
}

export function choices(
  label: string,
  options: readonly [words: Child, href: string, chosen: boolean][],
): Element {
  const links = options.map(([words, href, chosen]) =>
    h("a", { href, "aria-current": chosen && "true" }, words),
  );
  return h("nav.choices", { "aria-label": label }, links);
}

/** Asks for a prefix. */
export function filter({ query }: Address, ...others: Child[]): Element {
  const field = { name: "prefix", "aria-label": "Prefix", placeholder: "Prefix", autocomplete: "off" };
  return h(
    "form.filter",
    { role: "search" },
    others,
    h("input.mono", {
      ...field,
      value: toTyped(query.prefix ?? ""),
      autocapitalize: "off",
      spellcheck: "false",
    }),
    h("button", {}, "Show"),
  );
}
