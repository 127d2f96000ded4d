import type { Journal } from "../journal.js";

/** A history with less than this could be legal by being empty. */
const LEAST = { rounds: 1, answered: 100, watchEvents: 100, tenures: 2, resourceUses: 10, fencedWrites: 10 };

export function checkWork({ counts, faults }: Journal): string | undefined {
  const short = Object.entries(LEAST)
    .map(([name, least]) => ({
      name: name.replace(/[A-Z]/, (letter) => ` ${letter.toLowerCase()}`),
      least,
      count: counts[name as keyof typeof LEAST],
    }))
    .filter(({ count, least }) => count < least)
    .map(({ name, count, least }) => `${name}: ${count} of ${least}`);
  if (counts.staleTokens === 0 && faults.some(({ kind }) => kind === "freeze-holder"))
    short.push("stale tokens: none");
  return short.length > 0
    ? `too little was judged (${short.join("; ")}); raise --duration or --rate`
    : undefined;
}
