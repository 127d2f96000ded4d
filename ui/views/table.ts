import { type Child, h } from "../dom.js";

export interface Row {
  readonly key: string;
  readonly cells: readonly Child[];
}

/** A column is its heading, then any classes: `Lag.number`. On a phone each row becomes a card. */
export function table(kind: string, columns: readonly string[], rows: readonly Row[]): Element {
  const parsed = columns.map((column) => column.split(/(?=\.)/));
  const head = parsed.map(([label, ...classes]) => h(`th${classes.join("")}`, { scope: "col" }, label));
  const body = rows.map(({ key, cells }) =>
    h(
      "tr",
      { "data-key": key },
      parsed.map(([label, ...classes], at) =>
        h(
          `${at === 0 ? "th" : "td"}${classes.join("")}`,
          at === 0 ? { scope: "row" } : { "data-label": label },
          cells[at],
        ),
      ),
    ),
  );
  return h(`table.${kind}`, {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}
