import { seconds, type Timeline } from "./timeline.js";

const NOTES_SHOWN = 40;

/** A checker's finding, with what it takes to understand and replay it. */
export class Failure extends Error {
  override readonly name = "Failure";

  constructor(
    readonly checker: string,
    readonly finding: string,
    { seed, atMs, timeline }: { seed: number; atMs: number; timeline: Timeline },
  ) {
    super(
      `seed ${seed} broke "${checker}" at ${seconds(atMs)}: ${finding}\n${timeline.formatEnd(NOTES_SHOWN)}`,
    );
  }
}
