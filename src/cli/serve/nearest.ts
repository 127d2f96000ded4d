const COMPARED_MAX_CHARACTERS = 100;

/** The candidate that `word` is most likely a slip for, if any is close. Case and punctuation do not count. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  const letters = (text: string): string => text.toLowerCase().replace(/[^a-z0-9]/g, "");
  const given = letters(word).slice(0, COMPARED_MAX_CHARACTERS);
  let best: string | undefined;
  let bestDistance = Math.floor(given.length * 0.4) + 1;
  for (const candidate of candidates) {
    const distance = editDistance(given, letters(candidate));
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best;
}

/** Swapping two neighbours counts as one edit. */
function editDistance(a: string, b: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number): number => rows[i]?.[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 0; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const replace = at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]);
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : replace;
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, replace, swap));
    }
  }
  return at(a.length, b.length);
}
