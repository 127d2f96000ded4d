/** Several seconds of the fastest writing, in a megabyte or two. */
export const DIGESTS_KEPT = 131_072;

/** The state's digest after each of the latest entries, so that members can compare at equal indexes. */
export class DigestLog {
  #firstIndex: number;
  #digests: number[];

  constructor(index: number, digest: number) {
    this.#firstIndex = index;
    this.#digests = [digest];
  }

  /** Takes the digest after the next entry. */
  push(digest: number): void {
    if (this.#digests.push(digest) < 2 * DIGESTS_KEPT) return;
    this.#digests = this.#digests.slice(DIGESTS_KEPT);
    this.#firstIndex += DIGESTS_KEPT;
  }

  at(index: number): bigint | undefined {
    const digest = this.#digests[index - this.#firstIndex];
    return digest === undefined ? undefined : BigInt(digest);
  }

  /** As much as it has of a range of entries. */
  range(firstIndex: number, lastIndex: number): DigestRange {
    const from = Math.max(firstIndex, this.#firstIndex, lastIndex - DIGESTS_KEPT);
    const end = Math.max(0, lastIndex + 1 - this.#firstIndex);
    return { firstIndex: from, digests: this.#digests.slice(from - this.#firstIndex, end) };
  }
}

export interface DigestRange {
  readonly firstIndex: number;
  readonly digests: number[];
}

/** Where two ranges part. It is not `exact` if they differ from the start of what both have. */
export function firstDifference(
  own: DigestRange,
  other: DigestRange,
): { index: number; exact: boolean } | undefined {
  const start = Math.max(own.firstIndex, other.firstIndex);
  for (let index = start; ; index++) {
    const [ours, theirs] = [own, other].map(({ firstIndex, digests }) => digests[index - firstIndex]);
    if (ours === undefined || theirs === undefined) return undefined;
    if (ours !== theirs) return { index, exact: index > start };
  }
}
