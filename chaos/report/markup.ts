/** Markup that is safe to put in a page. Whatever else goes into `html` stays text. */
export class Markup {
  constructor(readonly source: string) {}
}

type Part = string | number | Markup | readonly Part[];

export function html(strings: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(
    strings.reduce((source, next, position) => source + sourceOf(parts[position - 1] ?? "") + next),
  );
}

function sourceOf(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (typeof part === "number") return `${Math.round(part * 10) / 10}`;
  if (typeof part !== "string") return part.map(sourceOf).join("");
  return part.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
