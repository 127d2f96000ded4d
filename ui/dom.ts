import { printable, UNPRINTABLE, UNPRINTABLE_IN_LINES } from "./text.js";

export type Child = Node | string | number | false | null | undefined | readonly Child[];
type Attributes = Readonly<Record<string, string | number | boolean | undefined>>;

const SVG_TAGS = new Set(["svg", "rect", "path", "circle", "text", "title"]);

/**
 * Makes an element, such as `h("p.note", {}, "text")`. Every string on the page comes through here, and
 * becomes a text node with its unprintable characters spelt out. Only a `pre` keeps line breaks and tabs.
 */
export function h(selector: string, attributes: Attributes = {}, ...children: Child[]): Element {
  const [tag = "", ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length > 0) element.setAttribute("class", classes.join(" ").trim());
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? "" : printable(`${value}`));
  }
  append(element, children);
  return element;
}

function append(parent: Element, child: Child): void {
  if (child instanceof Node) parent.append(child);
  else if (typeof child === "number") parent.append(`${child}`);
  else if (typeof child === "string") appendText(parent, child);
  else for (const each of child || []) append(parent, each);
}

function appendText(parent: Element, text: string): void {
  const unprintable = parent.localName === "pre" ? UNPRINTABLE_IN_LINES : UNPRINTABLE;
  const parts = parent instanceof SVGElement ? [printable(text)] : text.split(unprintable);
  for (const [at, part] of parts.entries())
    if (part !== "") parent.append(at % 2 === 0 ? part : h("span.escape", {}, printable(part)));
}
