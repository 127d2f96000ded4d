import { readFileSync } from "node:fs";
import type { Outcome } from "./outcome.js";

const IMPORT = /\bfrom "(\.[^"]+)"/g;
const MARK = /\bmark\(\s*"([^"]+)"/g;

/** The names in the `mark` calls of every module that a seed runs. */
function marksInSource(): Set<string> {
  const names = new Set<string>();
  const modules = new Set([new URL("./outcome.js", import.meta.url).href]);
  for (const module of modules) {
    const source = readFileSync(new URL(module), "utf8");
    for (const [, specifier = ""] of source.matchAll(IMPORT)) modules.add(new URL(specifier, module).href);
    for (const [, name = ""] of source.matchAll(MARK)) names.add(name);
  }
  return names;
}

export class Summary {
  readonly failedSeeds: number[] = [];
  #seeds = 0;
  #virtualMs = 0;
  /** In how many seeds each was passed. */
  readonly #marks = new Map<string, number>();

  add({ seed, virtualMs, marks, failure }: Outcome): void {
    this.#seeds++;
    this.#virtualMs += virtualMs;
    if (failure) this.failedSeeds.push(seed);
    for (const name of marks) this.#marks.set(name, (this.#marks.get(name) ?? 0) + 1);
  }

  format(realMs: number): string {
    const passed = [...this.#marks.keys()].sort();
    const inSource = [...marksInSource()].sort();
    const missed = inSource.filter((name) => !this.#marks.has(name));
    const failures = this.failedSeeds.length > 0 ? `FAILED: ${this.failedSeeds.join(", ")}` : "no failure";
    return [
      "Faults and coverage marks, with the number of seeds that reached each:",
      ...passed.map((name) => `${String(this.#marks.get(name)).padStart(8)}  ${name}`),
      ...missed.map((name) => `   never  ${name}`),
      "",
      `${this.#seeds} seeds, ${(this.#virtualMs / 3_600_000).toFixed(1)} virtual hours in ${Math.round(realMs / 1000)} s, ` +
        `${inSource.length - missed.length} of ${inSource.length} marks, ${failures}`,
    ].join("\n");
  }
}
